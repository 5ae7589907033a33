"""What a Keras layer keeps in Python, such as a packed kernel, so that it can be put back."""

from __future__ import annotations

import inspect
from typing import Any

import keras

_LIBRARIES = ("builtins", "jax", "jaxlib", "keras", "numpy", "tensorflow", "torch")


class PythonState:
    """The contents of every container that a layer reaches, as they are now."""

    def __init__(self, layer: Any) -> None:
        self._contents: dict[int, tuple[Any, list[Any]]] = {}
        self._note(layer)

    def _note(self, value: Any) -> None:
        if _is_users_object(value):
            value = vars(value)
        if isinstance(value, (dict, list, set)) and id(value) not in self._contents:
            self._contents[id(value)] = value, _items(value)
            value = tuple(value.values() if isinstance(value, dict) else value)
        for item in value if isinstance(value, tuple) else ():
            self._note(item)

    def restore(self) -> None:
        for container, items in self._contents.values():
            if list(map(id, _items(container))) == list(map(id, items)):
                continue
            container.clear()
            if isinstance(container, dict):
                container.update(zip(items[::2], items[1::2]))
            else:
                (container.extend if isinstance(container, list) else container.update)(items)


def _items(container: Any) -> list[Any]:
    if isinstance(container, dict):
        return [part for pair in container.items() for part in pair]
    return list(container)


def _is_users_object(value: Any) -> bool:
    if isinstance(value, keras.Layer):
        return True
    own = type(value).__module__.partition(".")[0] not in _LIBRARIES
    return own and hasattr(value, "__dict__") and not inspect.isclass(value)
