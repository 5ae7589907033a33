"""Check a convolution or a model from Python, in this process; and collect a program's calls."""

from conformance.capture.capturing import Captured, capture
from conformance.testing.asserting import assert_conforms
from conformance.testing.models.checking import assert_model_conforms

__all__ = ["Captured", "assert_conforms", "assert_model_conforms", "capture"]
