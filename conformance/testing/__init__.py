"""Check a convolution from Python, in this process; and collect the ones that a program calls."""

from conformance.testing.asserting import assert_conforms
from conformance.testing.capturing import Captured, capture

__all__ = ["Captured", "assert_conforms", "capture"]
