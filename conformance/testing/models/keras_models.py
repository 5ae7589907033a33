"""Runs a Keras model so that nothing of it changes, and finds what each layer computes."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import keras

from conformance.backends.keras.layer import KerasLayer
from conformance.backends.keras.state import PythonState
from conformance.capture.hooks import Meeting, Unstatable
from conformance.capture.hooks.keras_hooks import activation_of
from conformance.model.adapter import NotChecked
from conformance.spec.problems import Problem
from conformance.testing.models.stated import Stated
from conformance.testing.subjects import name_of_like

kept_random_state = plain_state = contextlib.nullcontext


def is_model(model: Any) -> bool:
    return isinstance(model, keras.Layer)


def run(model: Any, inputs: Sequence[Any]) -> None:
    # A model with several inputs takes them as one list.
    if len(inputs) > 1 and isinstance(model, keras.Function):
        inputs = [list(inputs)]
    if not model.built:
        model(*inputs)
    found = PythonState(model)
    try:
        with keras.StatelessScope():
            model(*inputs)
    finally:
        found.restore()


@contextlib.contextmanager
def stated(name: str, meeting: Meeting) -> Iterator[Stated]:
    """Raises Unstatable for a layer that is more than a convolution."""
    layer = meeting.source.layer
    batch, *shape = meeting.shape
    if meeting.has_more or None in shape:
        raise Unstatable("it takes more than one input, or its sizes were not known")
    try:
        like = name_of_like(layer)
        geometry = KerasLayer({"function": layer, "like": like})._geometry
    except Problem:
        raise Unstatable("it is not one convolution") from None
    except (NotChecked, TypeError) as error:
        raise Unstatable(str(error)) from None
    is_last = layer.data_format == "channels_last"
    keys = {k: v[0] if isinstance(v, list) else v for k, v in geometry.items() if v != "none"}
    keys |= {"op": "conv_transpose" if "Transpose" in like else "conv", "batch": batch or 1}
    keys |= {"input": shape[:-1] if is_last else shape[1:], "layout": layer.data_format}
    del keys["expect"]
    repeat = (
        f"assert_model_conforms(model.get_layer({layer.name!r}), np.ones({(batch or 1, *shape)}))"
    )
    is_stock = type(layer).__module__.startswith("keras.") and "call" not in vars(layer)
    with contextlib.ExitStack() as stack:
        if not (fused := activation_of(layer)) and layer.activation is not keras.activations.linear:
            # No case has this activation, so the layer is checked without it.
            stack.callback(setattr, layer, "activation", layer.activation)
            layer.activation = keras.activations.linear
        yield Stated(layer, like, keys | fused, repeat, is_stock=is_stock)
