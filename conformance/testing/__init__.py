"""Check a convolution from Python, in this process; and collect the ones that a program calls."""

from conformance.capture.capturing import Captured, capture
from conformance.testing.asserting import assert_conforms

__all__ = ["Captured", "assert_conforms", "capture"]
