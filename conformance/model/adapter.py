"""What an adapter must provide, and how it says that it cannot."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping, Optional, Sequence, Tuple

from conformance.model.conv import Conv

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
    Gradients = Tuple[Optional[Array], Optional[Array], Optional[Array]]
else:
    # Importing the package must not import NumPy.
    Array = Gradients = Any


class Unsupported(Exception):
    """The API cannot express the case, or the framework refused it as not implemented."""


class Inexpressible(Unsupported):
    """Internal: our own interface cannot put the case to a kernel, so it is outside any scope."""


class NotChecked(Exception):
    """Internal: what ran is not what was to be checked. This never counts as a refusal."""


class WrongSignature(NotChecked):
    """Internal: a user's function does not take the arguments that it was to be called with."""


class CannotCheck(NotChecked):
    """Internal: a limit of ours keeps the subject from being checked. No verdict comes of it."""


class Unaccounted(CannotCheck):
    """Internal: a layer has a trainable parameter that is no part of its kernel or its bias."""


class Fault(NotChecked):
    """Internal: the framework broke a promise that its returned values would not show."""

    def __init__(self, kind: str, text: str) -> None:
        super().__init__(text)
        self.kind = kind


def is_built_in(code: Any) -> bool:
    """Whether a class, a function or the name of a module is part of this package."""
    module = code if isinstance(code, str) else getattr(code, "__module__", None) or ""
    return module.startswith(("conformance.backends.", "conformance.model."))


# These mean that the calling code is broken, so they never count as a framework's refusal.
SLIPS = (NameError, AttributeError, ImportError, SyntaxError, MemoryError)


class Adapter:
    """Calls one framework. It has `forward`, `backward` or both, and a check whose method is
    missing is left out.

    A class may name the `gradients` that it computes, such as `("kernel",)`, and the `neighbours`
    that it computes where a case has them, such as `("activation", "residual")`. Their arrays come
    by keyword, and their results after the usual ones.

    Arrays are NumPy, in canonical order: x `(N, C, *spatial)`, w `(O, I/groups, *kernel)`, or
    `(I, O/groups, *kernel)` when transposed, and b `(O,)` or None. They come, and must go back, in
    the case's dtype; bfloat16 travels as float32.
    """

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        self.options = dict(options or {})

    def forward(self, conv: Conv, x: Array, w: Array, b: Array | None) -> Array:
        """Return the output y."""
        raise NotImplementedError

    def backward(self, conv: Conv, x: Array, w: Array, b: Array | None, dy: Array) -> Gradients:
        """Return (dx, dw, db), with None for those that are not in `conv.wrt`."""
        raise NotImplementedError

    def output_shape(self, conv: Conv, x: Array, w: Array, b: Array | None) -> Sequence[int] | None:
        """Return the shape of y by the framework's static inference, or None if it has none."""
        raise NotImplementedError

    def step(
        self, conv: Conv, x: Array, w: Array, b: Array | None, state: Array
    ) -> Sequence[Array]:
        """Decode one sample of a causal convolution, and return y and the new state."""
        raise NotImplementedError

    def forward_mode(
        self,
        conv: Conv,
        x: Array,
        w: Array,
        b: Array | None,
        vx: Array | None,
        vw: Array | None,
        vb: Array | None,
    ) -> Array:
        """Return the derivative of y along (vx, vw, vb), which are None outside `conv.wrt`."""
        raise NotImplementedError

    def second_order(
        self,
        conv: Conv,
        x: Array,
        w: Array,
        b: Array | None,
        dy: Array,
        vx: Array | None,
        vw: Array | None,
        vb: Array | None,
    ) -> Gradients:
        """Differentiate `<dx,vx> + <dw,vw> + <db,vb>` by x, w and dy. None stands for zeros."""
        raise NotImplementedError

    def per_sample(
        self, conv: Conv, xs: Array, w: Array, b: Array | None, dys: Array
    ) -> Sequence[Array | None]:
        """Map over the first axis of xs and dys, and return the stacks of (y, dx, dw, db)."""
        raise NotImplementedError

    def ensemble(
        self, conv: Conv, x: Array, ws: Array, bs: Array | None, dys: Array
    ) -> Sequence[Array | None]:
        """Map over the first axis of ws, bs and dys, and return the stacks of (y, dx, dw, db)."""
        raise NotImplementedError

    def expected_gradients(
        self, conv: Conv, dx: Array | None, dw: Array | None, db: Array | None
    ) -> Gradients:
        """State a custom rule: turn the true gradients into those that `backward` should give."""
        raise NotImplementedError

    def describe(self, conv: Conv) -> object:
        """Return something whose `str` names the call and the layouts that the case gets."""
        return f"{type(self).__name__}.forward"

    def versions(self) -> Mapping[str, str]:
        """Return the version of each package under test, by its name on the package index."""
        return {}

    def threads(self) -> int | None:
        """Return how many threads the framework computes with, if it tells."""
        return None

    # The rest is internal: the built-in adapters tell the host more than a user's needs to.

    # The attributes that hold only what was built for earlier calls.
    _transient = (
        "_arena",
        "_derived",
        "_kept",
        "_layer",
        "_layers",
        "_left",
        "_token",
        "_tracer",
        "_updates",
    )

    @property
    def _shares_guards(self) -> bool:
        """Whether the kernel surely works in the guarded memory, and not in a copy of it."""
        return True

    @property
    def _users_code(self) -> bool:
        return not is_built_in(type(self))

    def _subjects(self) -> Sequence[Any]:
        """What a user has given: the packages of these hold the code under test."""
        return [type(self)]

    def _compiled_tracer(self) -> Any:
        """One that watches the kernel's branches, if those are not in Python."""

    def _base(self) -> Adapter:
        """The built-in adapter from which this one is derived."""
        return self

    def _introduction(self) -> dict[str, Any]:
        return {}

    def _variants(self, conv: Conv, bias: bool) -> Sequence[str]:
        """The ways in which every call is to be made, each under its implementation's name."""
        return [""]

    def _inspect(self, conv: Conv, bias: bool) -> tuple[Sequence[Array | None], dict[str, Any]]:
        """Of a layer: the kernel and the bias if it derives them, and facts on its parameters."""
        raise NotImplementedError

    def _carry(self, conv: Conv, bias: bool, dw: Array, db: Array | None) -> Array:
        """Of such a layer: what these gradients come to for its parameters."""
        raise NotImplementedError

    def _probe(self) -> None:
        """Raises if a failed call has left the device unusable."""

    def _recipe(self, conv: Conv, operation: str, shapes: dict[str, Any]) -> dict[str, Any]:
        return {}
