"""Halo exchanges under shard_map, for a kernel of 3 with a padding of 1: one right, and faults."""

import functools

import jax
import jax.numpy as jnp
from conformance.backends.jax_adapter import JaxAdapter
from jax import P, lax

ALONG, WHOLE = P(None, None, "width"), P()


def exchanged(x, wrap=False, drop=False):
    count = lax.axis_size("width")
    forwards = [(n, (n + 1) % count) for n in range(count - (not wrap))]
    before = lax.ppermute(x[..., -1:], "width", forwards)
    after = lax.ppermute(x[..., :1], "width", [pair[::-1] for pair in forwards])
    return jnp.concatenate([lax.stop_gradient(before) if drop else before, x, after], axis=2)


def local(x, w, **faults):
    return lax.conv(exchanged(x, **faults), w, (1,), "VALID")


def split(function, in_specs=(ALONG, WHOLE), out_specs=ALONG, **more):
    return jax.shard_map(function, in_specs=in_specs, out_specs=out_specs, **more)


def right(x, w, padding):
    return split(local)(x, w)


def wraps(x, w, padding):
    return split(functools.partial(local, wrap=True))(x, w)


def drops(x, w, padding):
    return split(functools.partial(local, drop=True))(x, w)


@jax.custom_vjp
def _unsummed(x, w):
    return split(local)(x, w)


def _backward(saved, dy):
    def of_one_part(x, w, dy):
        return jax.vjp(local, x, w)[1](dy)

    return split(of_one_part, (ALONG, P(), ALONG), (ALONG, P()), check_vma=False)(*saved, dy)


_unsummed.defvjp(lambda x, w: (_unsummed(x, w), (x, w)), _backward)


def unsummed(x, w, padding):
    return _unsummed(x, w)


class BiasPerPart(JaxAdapter):
    def convolve(self, conv, x, w, b):
        def of_one_part(x, w, b):
            return lax.psum(lax.conv(x, w, (1,), "SAME") + b[:, None], "in_channels")

        by_channel = P(None, "in_channels")
        return split(of_one_part, (by_channel, by_channel, P()), P())(x, w, b)
