"""The documented path of `TensorFlowAdapter`, for users' subclasses."""

from .tensorflow.adapter import TensorFlowAdapter

__all__ = ["TensorFlowAdapter"]
