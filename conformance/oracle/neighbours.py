"""The definition of what stands round a convolution, and the gradients through it.

    z = norm(conv(pad(x), w) + b) + r        y = activation(z)

A residual may come after the activation instead. In a causal convolution, each sequence is
convolved behind its own state, or behind zeros. Everything up to z is linear in each operand.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from conformance.errors import Unconfirmed
from conformance.model.activations import Bound, activation
from conformance.model.conv import NORM_EPSILON, Conv
from conformance.oracle.definition import Array, forward, pad
from conformance.oracle.draws import Draw
from conformance.oracle.truth import Gradients, gradient

# The step of a difference through an activation, and how far that may then be from the derivative.
_STEP, _AGREEMENT = 2.0**-20, 1e-5


def activation_of(conv: Conv) -> Bound:
    return activation(conv.activation, conv.activation_parameters)


def output(conv: Conv, draw: Draw) -> Array:
    y = activation_of(conv)(argument(conv, draw))
    return y + draw.arrays["residual"] if conv.residual == "after" else y


def argument(conv: Conv, draw: Draw) -> Array:
    """z, which the activation takes."""
    pieces = [forward(plain, x, draw.w, draw.b) for plain, x, _ in _pieces(conv, draw)]
    z = np.concatenate(pieces, axis=-1)
    if conv.batch_norm:
        _, bias, mean, _ = (_per_channel(conv, row) for row in draw.arrays["norm"])
        z = (z - mean) * norm_scale(conv, draw) + bias
    return z + draw.arrays["residual"] if conv.residual == "before" else z


def final_state(conv: Conv, draw: Draw) -> Array:
    """The last samples of each sequence with its state in front."""
    return np.concatenate([x[..., x.shape[-1] - conv.history :] for _, x, _ in _pieces(conv, draw)])


def norm_scale(conv: Conv, draw: Draw) -> Array:
    weight, _, _, variance = draw.arrays["norm"]
    return _per_channel(conv, weight / np.sqrt(variance + NORM_EPSILON))


def _per_channel(conv: Conv, values: Array) -> Array:
    return values.reshape(-1, *[1] * conv.rank)


def _is_stateful(conv: Conv) -> bool:
    return bool(conv.state or conv.final_state or conv.sequences)


def _pieces(conv: Conv, draw: Draw) -> Iterator[tuple[Conv, Array, slice]]:
    """The plain convolutions whose outputs lie end to end, each with its input and that place."""
    if not _is_stateful(conv):
        yield conv.bare, pad(draw.x, conv.separate_padding or []), slice(None)
        return
    lengths, start = conv.sequences or conv.input, 0
    zeros = np.zeros((len(lengths) * len(draw.x), conv.in_channels, conv.history))
    states = np.split(draw.arrays["state"] if conv.state else zeros, len(lengths))
    for length, state in zip(lengths, states, strict=True):
        place, start = slice(start, start + length), start + length
        plain = replace(
            conv.bare,
            input=(conv.history + length,),
            output=(length,),
            padding=((0, 0),),
            padding_name="valid",
        )
        yield plain, np.concatenate([state, draw.x[..., place]], axis=-1), place


def gradient_of(method: Gradients, conv: Conv, operand: str, draw: Draw) -> Array:
    """That of `sum(y * cotangent)`, plus the same for the final state."""
    if operand == "residual" and conv.residual == "after":
        return draw.dy
    slopes = activation_of(conv).derivative(argument(conv, draw)) if conv.activation else 1
    return linear_gradient(method, conv, operand, draw, draw.dy * slopes)


def linear_gradient(method: Gradients, conv: Conv, operand: str, draw: Draw, dz: Array) -> Array:
    """Given the cotangent of z."""
    if operand == "residual":
        return dz
    dz = dz * norm_scale(conv, draw) if conv.batch_norm else dz
    inner = "input" if operand == "state" else operand
    parts = [
        gradient(method, plain, inner, x, draw.w, dz[..., place])
        for plain, x, place in _pieces(conv, draw)
    ]
    if inner != "input":
        total: Array = np.sum(parts, axis=0)
        return total
    if not _is_stateful(conv):
        return pad(parts[0], [(-before, -after) for before, after in conv.separate_padding or []])
    if conv.final_state:
        cotangents = np.split(draw.arrays["final_cotangent"], len(parts))
        for part, cotangent in zip(parts, cotangents, strict=True):
            part[..., part.shape[-1] - conv.history :] += cotangent
    if operand == "state":
        return np.concatenate([part[..., : conv.history] for part in parts])
    return np.concatenate([part[..., conv.history :] for part in parts], axis=-1)


def confirm(
    conv: Conv, draw: Draw, operand: str, proposed: Array, rng: np.random.Generator
) -> None:
    """Hold a gradient against a central difference of the definition, in a random direction."""
    point = draw.arrays[operand]
    direction = rng.uniform(-1, 1, point.shape) * np.abs(point).max(initial=0)

    def terms(step: float) -> Array:
        moved = draw.having({operand: point + step * direction})
        found = [output(conv, moved) * draw.dy]
        if conv.final_state:
            found.append(final_state(conv, moved) * draw.arrays["final_cotangent"])
        return np.concatenate([one.ravel() for one in found])

    ahead, behind = terms(_STEP), terms(-_STEP)
    changes, claims = (ahead - behind) / (2 * _STEP), proposed * direction
    size = np.abs(changes).sum() + np.abs(claims).sum() + np.abs(ahead).sum() * 1e-3
    if abs(changes.sum() - claims.sum()) > _AGREEMENT * (size + np.abs(draw.dy).sum() * 1e-3):
        raise Unconfirmed(
            f"the oracle's gradient by the {operand} gives {claims.sum()} where differences give "
            f"{changes.sum()}. The backend is not at fault; please report this case"
        )
