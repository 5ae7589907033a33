"""Right kernels, wrapped in the ways that each framework documents for an op of one's own.

Each computes a plain 2-D convolution, and has a rule for first-order gradients only.
"""

import jax
import jax.numpy as jnp
import numpy as np
import tensorflow as tf
import torch
import torch.nn.functional as F
from jax.extend.core import Primitive
from jax.interpreters import mlir
from torch.autograd.function import once_differentiable


def numpy_forward(x, w):
    return F.conv2d(*(torch.tensor(np.array(a)) for a in (x, w))).numpy()


def numpy_backward(x, w, dy):
    return [g.numpy() for g in torch_backward(*(torch.tensor(np.array(a)) for a in (x, w, dy)))]


# PyTorch


def torch_backward(x, w, dy):
    return torch.nn.grad.conv2d_input(x.shape, w, dy), torch.nn.grad.conv2d_weight(x, w.shape, dy)


def save(ctx, inputs, output):
    ctx.save_for_backward(*inputs)


def function(backward, modern=False):
    def forward(ctx, x, w):
        ctx.save_for_backward(x, w)
        return F.conv2d(x, w)

    methods = {"forward": forward, "backward": backward}
    if modern:
        methods |= {"forward": lambda x, w: F.conv2d(x, w), "setup_context": save}
    methods = {name: staticmethod(method) for name, method in methods.items()}
    return type("Conv", (torch.autograd.Function,), methods | {"generate_vmap_rule": modern}).apply


def plain_backward(ctx, dy):
    return torch_backward(*ctx.saved_tensors, dy)


def backward_in_numpy(ctx, dy):
    arrays = (tensor.detach().numpy() for tensor in (*ctx.saved_tensors, dy))
    return tuple(map(torch.from_numpy, numpy_backward(*arrays)))


@torch.library.custom_op("usual::conv", mutates_args=())
def custom_op(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    return F.conv2d(x, w)


@torch.library.custom_op("usual::conv_backward", mutates_args=())
def custom_backward(
    x: torch.Tensor, w: torch.Tensor, dy: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    return torch_backward(x, w, dy)


custom_op.register_autograd(
    lambda ctx, dy: custom_backward(*ctx.saved_tensors, dy), setup_context=save
)
# As a C++ extension registers its kernel. Autograd then does not see into it.
library = torch.library.Library("usual", "FRAGMENT")
library.define("bare_backward(Tensor x, Tensor w, Tensor dy) -> (Tensor, Tensor)")
library.impl("bare_backward", lambda *given: torch_backward(*(t.detach() for t in given)), "CPU")


def with_bias(op):
    return lambda x, w, b: op(x, w) if b is None else op(x, w) + b[:, None, None]


TORCH = {
    "once_differentiable": function(once_differentiable(plain_backward)),
    "once_differentiable with setup_context": function(once_differentiable(plain_backward), True),
    "backward in NumPy": function(backward_in_numpy),
    "custom_op": custom_op,
    "backward from a library": function(
        lambda ctx, dy: torch.ops.usual.bare_backward(*ctx.saved_tensors, dy)
    ),
}
TORCH = {name: with_bias(op) for name, op in TORCH.items()}


# JAX


def output_of(x, w):
    return jax.eval_shape(lambda x, w: jax.lax.conv(x, w, (1, 1), "VALID"), x, w)


def jax_backward(x, w, dy):
    return jax.vjp(lambda x, w: jax.lax.conv(x, w, (1, 1), "VALID"), x, w)[1](dy)


def custom_vjp(forward, backward):
    op = jax.custom_vjp(forward)
    op.defvjp(lambda x, w: (op(x, w), (x, w)), lambda saved, dy: tuple(backward(*saved, dy)))
    return op


def backward_in_a_loop(x, w, dy):
    start = 0, (jnp.zeros_like(x), jnp.zeros_like(w))
    return jax.lax.while_loop(lambda s: s[0] < 1, lambda s: (1, jax_backward(x, w, dy)), start)[1]


primitive = Primitive("usual_conv_backward")
primitive.multiple_results = True
primitive.def_abstract_eval(lambda x, w, dy: (x, w))
mlir.register_lowering(primitive, mlir.lower_fun(jax_backward))
JAX = {
    "pure_callback": custom_vjp(
        lambda x, w: jax.pure_callback(numpy_forward, output_of(x, w), x, w),
        lambda x, w, dy: jax.pure_callback(numpy_backward, [x, w], x, w, dy),
    ),
    "primitive": custom_vjp(lambda x, w: jax.lax.conv(x, w, (1, 1), "VALID"), primitive.bind),
    "while_loop": custom_vjp(lambda x, w: jax.lax.conv(x, w, (1, 1), "VALID"), backward_in_a_loop),
}


# TensorFlow


def custom_gradient(call):
    """`call` runs a NumPy function on tensors."""

    @tf.custom_gradient
    def op(x, w):
        x, w = tf.transpose(x, [0, 3, 1, 2]), tf.transpose(w, [3, 2, 0, 1])

        def gradients(dy):
            dx, dw = call(numpy_backward, [x, w, tf.transpose(dy, [0, 3, 1, 2])], [x.dtype] * 2)
            return tf.transpose(dx, [0, 2, 3, 1]), tf.transpose(dw, [2, 3, 1, 0])

        return tf.transpose(call(numpy_forward, [x, w], x.dtype), [0, 2, 3, 1]), gradients

    return lambda x, w: op(x, w)


@tf.custom_gradient
def raw_ops(x, w):
    plain = {"strides": [1] * 4, "padding": "VALID"}

    def gradients(dy):
        return (
            tf.raw_ops.Conv2DBackpropInput(input_sizes=x.shape, filter=w, out_backprop=dy, **plain),
            tf.raw_ops.Conv2DBackpropFilter(
                input=x, filter_sizes=w.shape, out_backprop=dy, **plain
            ),
        )

    return tf.raw_ops.Conv2D(input=x, filter=w, **plain), gradients


TENSORFLOW = {
    "numpy_function": custom_gradient(tf.numpy_function),
    "py_function": custom_gradient(tf.py_function),
    "numpy": custom_gradient(lambda f, tensors, _: f(*(t.numpy() for t in tensors))),
    "raw ops": lambda x, w: raw_ops(x, w),
}
