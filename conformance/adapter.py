"""The path under which the first release defined these names."""

from conformance.model.adapter import Adapter, NotChecked, Unsupported
from conformance.model.conv import Conv

__all__ = ["Adapter", "Conv", "NotChecked", "Unsupported"]
