"""Built-in adapters whose kernel writes one element past the tensor that the framework gives it."""

import ctypes
import importlib
import os

import numpy as np

module, name = os.environ["BASE"].split(":")
Base = getattr(importlib.import_module(module), name)


class Overruns(Base):
    def execute(self, conv, function, tensors):
        x = tensors[0]
        # Both views share the framework's own buffer.
        view = x._numpy() if hasattr(x, "_numpy") else np.asarray(x)
        if conv.batch == 2:
            ctypes.memset(view.ctypes.data + view.nbytes, 0, view.itemsize)
        return super().execute(conv, function, tensors)


class OverrunsAsOnAGpu(Overruns):
    def guarded(self, conv, role, array, placement):
        typed = self.convert(conv, array).numpy()
        return self.in_own_memory(role, typed, placement.with_bands())
