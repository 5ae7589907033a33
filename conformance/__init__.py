"""Tell whether a convolution's gradients are right, in any framework.

`__all__`, `conformance.testing` and the three base adapters in `conformance.backends` are the
Python API. The rest is internal.
"""

import os as _os

from conformance.model.adapter import Adapter, Unsupported
from conformance.model.conv import Conv

__version__ = "0.3.0"
__all__ = ["Adapter", "Conv", "Unsupported"]

# A wheel holds backends/ and cases/ inside this package. In a checkout they lie beside it.
if not _os.path.isdir(_os.path.join(__path__[0], "backends")):
    __path__.append(_os.path.dirname(__path__[0]))
