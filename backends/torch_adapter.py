"""The documented path of `TorchAdapter`, for users' subclasses."""

from .torch.adapter import TorchAdapter

__all__ = ["TorchAdapter"]
