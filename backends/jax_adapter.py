"""The documented path of `JaxAdapter`, for users' subclasses."""

from .jax.adapter import JaxAdapter

__all__ = ["JaxAdapter"]
