"""The framework functions that a user's own can stand in for."""

from typing import Any, NamedTuple

from conformance.spec.source import Problem


class Like(NamedTuple):
    # The built-in backend whose settings it takes.
    backend: str
    adapter: str
    # What that function computes.
    scope: dict[str, Any]


def _torch(op: str, rank: int) -> Like:
    adapter = "conformance.backends.torch.function:TorchFunction"
    return Like("torch", adapter, {"op": op, "rank": rank, "padding_mode": "zeros"})


LIKES = {
    **{
        f"torch.nn.functional.{op}{rank}d": _torch(op, rank)
        for op in ("conv", "conv_transpose")
        for rank in (1, 2, 3)
    },
    "jax.lax.conv_general_dilated": Like(
        "jax",
        "conformance.backends.jax.function:JaxFunction",
        {"op": "conv", "padding_mode": "zeros"},
    ),
    "tf.nn.conv2d": Like(
        "tensorflow",
        "conformance.backends.tensorflow.function:TensorFlowFunction",
        {"op": "conv", "rank": 2, "padding_mode": "zeros"},
    ),
}
_SHORT = {"F.": "torch.nn.functional.", "lax.": "jax.lax.", "tensorflow.": "tf."}


def like_name(written: str) -> str:
    spellings = [
        written,
        *(
            long + written.removeprefix(short)
            for short, long in _SHORT.items()
            if written.startswith(short)
        ),
    ]
    for name in LIKES.keys() & spellings:
        return name
    raise Problem(f"like={written} is not one that we know; choose from {', '.join(LIKES)}", "like")
