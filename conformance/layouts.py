"""What an adapter's `layouts` returns, under the path that the first release gave it."""

from conformance.model.layouts import Layouts

__all__ = ["Layouts"]
