"""Gives a worker an adapter that the host has built in its own process."""

from __future__ import annotations

import pickle
from typing import Any, Mapping

from conformance.model.adapter import Adapter


class Pickled(Adapter):
    """Option: `file`, which the host has just written to a private folder."""

    def __new__(cls, options: Mapping[str, Any]) -> Any:
        with open(options["file"], "rb") as file:
            preamble, adapter = pickle.load(file)
        exec("\n".join(preamble), {})
        return adapter
