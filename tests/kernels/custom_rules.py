"""What public TensorFlow code does to a convolution's gradients, right and wrong."""

import numpy as np
import tensorflow as tf
from conformance.backends.tensorflow.adapter import TensorFlowAdapter

# Each rule in TensorFlow on HWIO, and in NumPy on OIHW.
RULES = {
    "channel-transpose": (
        lambda g: (g + tf.transpose(g, [0, 1, 3, 2])) / 2,
        lambda g: (g + g.swapaxes(0, 1)) / 2,
    ),
    "spatial-flip": (lambda g: (g + g[::-1, ::-1]) / 2, lambda g: (g + np.flip(g, (2, 3))) / 2),
    "masked": (
        lambda g: tf.concat([0 * g[..., :1], g[..., 1:]], -1),
        lambda g: np.concatenate([0 * g[:1], g[1:]]),
    ),
}


class Undeclared(TensorFlowAdapter):
    def convolve(self, conv, x, w, b):
        if self.options["rule"] == "quantised":
            x, w = (t + tf.stop_gradient(tf.round(t * 64) / 64 - t) for t in (x, w))
        else:
            w = tf.custom_gradient(lambda w: (tf.identity(w), RULES[self.options["rule"]][0]))(w)
        return super().convolve(conv, x, w, b)


class Declared(Undeclared):
    def expected_gradients(self, conv, dx, dw, db):
        return dx, RULES[self.options["rule"]][1](dw), db


class SwiftRule(TensorFlowAdapter):
    """The transposed layer's rule with its two mistakes, each of which can be turned off."""

    def pullback(self, conv, x, w, b, dy):
        geometry = {"strides": [1, 1, 1, 1], "padding": "VALID"}
        sizes = dy.shape if self.options["wrong_shape"] else w.shape
        dw = tf.raw_ops.Conv2DBackpropFilter(
            input=dy, filter_sizes=sizes, out_backprop=x, **geometry
        )
        dx = tf.raw_ops.Conv2D(input=dy, filter=w, **geometry)
        return [*((dw, dx) if self.options["swapped"] else (dx, dw)), tf.reduce_sum(dy, [0, 1, 2])]


if __name__ == "__main__":
    import json

    from harness import ROOT, make_case, try_case

    from conformance.generation.bundled import load
    from conformance.judging.tolerance import Arithmetic

    case = make_case(batch=2, in_channels=4, out_channels=4, input=[7, 6], kernel=[3, 2])
    verdicts = {
        rule: [try_case(kind({"rule": rule}), case).verdict for kind in (Undeclared, Declared)]
        for rule in RULES
    }
    verdicts["quantised"] = [
        try_case(Undeclared({"rule": "quantised"}), case, Arithmetic(bits)).verdict
        for bits in (None, 6)
    ]
    layer = load(ROOT / "cases/reported/transposed-layer-backward.conv.yaml").cases[0]
    verdicts["swift"] = [
        try_case(SwiftRule({"wrong_shape": wrong, "swapped": swapped}), layer).verdict
        for wrong, swapped in [(True, True), (False, True), (False, False)]
    ]
    print(json.dumps(verdicts))
