"""Calls a user's function where a built-in adapter would call the framework's."""

from __future__ import annotations

import inspect
from typing import Any, Callable, ClassVar, Mapping

from conformance import Conv, Unsupported
from conformance.model.adapter import Inexpressible, WrongSignature
from conformance.worker.loading import function_name, load_object

from .calls import B, Call, Name

# Usual parameters that only begin like a keyword of a convolution.
_UNRELATED = ("padding_mode", "out", "output", "data")


class StandIn:
    """It comes before the framework's adapter among a class's bases."""

    _users_code = True
    # For each keyword of the framework's function, the cases in which it can be left out.
    optional: ClassVar[Mapping[str, Mapping[str, Any]]]
    takes_bias = False

    def adopt(self, options: Mapping[str, Any] | None) -> dict[str, Any]:
        """Take the options `function` and `like`, and give the others."""
        others = dict(options or {})
        self.like: str = others.pop("like", "")
        given = others.pop("function")
        self.subject: Callable[..., Any] = load_object(given) if isinstance(given, str) else given
        if not callable(self.subject):
            raise TypeError(f"{given} is not a function")
        try:
            self._signature: inspect.Signature | None = inspect.signature(self.subject)
        except ValueError:
            self._signature = None
        return others

    def _introduction(self) -> dict[str, Any]:
        lacking: dict[str, Any] = {}
        for name, entries in self.optional.items():
            lacking.update({} if self._takes(name) or self._has_one_like(name) else entries)
        keywords = dict.fromkeys(filter(self._takes, self.optional))
        if self.takes_bias and self._binds(2, keywords) and not self._binds(3, keywords):
            lacking["bias"] = False
        facts = {"lacking": lacking, "fuses_bias": self.takes_bias or self._takes("bias")}
        return {**super()._introduction(), **facts}  # type: ignore[misc]

    def _subjects(self) -> list[Any]:
        """A layer's code is also that of its parts."""
        parts = self.subject.modules() if hasattr(type(self.subject), "modules") else ()  # type: ignore[attr-defined]
        return [self.subject, *parts]

    def _takes(self, keyword: str) -> bool:
        if self._signature is None:
            return True
        parameters = self._signature.parameters
        return keyword in parameters or any(p.kind == p.VAR_KEYWORD for p in parameters.values())

    def _has_one_like(self, keyword: str) -> bool:
        """With `pad` for `padding`, it means to compute those cases, so they are not left out."""
        names = self._signature.parameters if self._signature else ()
        others = [name for name in names if name not in (*self.optional, *_UNRELATED)]
        return any(keyword.startswith(n) or n.startswith(keyword) for n in others if len(n) > 2)

    def _binds(self, operands: int, keywords: Mapping[str, Any]) -> bool:
        try:
            return not self._signature or bool(self._signature.bind(*range(operands), **keywords))
        except TypeError:
            return False

    def require_expressible(self, conv: Conv) -> None:
        """The function that the subject stands in for must have arguments for the case."""
        try:
            self.describe(conv)  # type: ignore[attr-defined]
        except Unsupported as error:
            raise Inexpressible(str(error)) from None

    def subject_call(self, conv: Conv, call: Call, bias: bool) -> Call:
        """The framework's call, less those arguments at their default that the subject lacks."""
        keywords = self._keywords(conv, call)
        if self._signature is None:
            return Call("subject", *call.args, **keywords)
        complaints = []
        for arguments in call.args, [a for a in call.args if bias or a != B]:
            try:
                self._signature.bind(*arguments, **keywords)
                return Call("subject", *arguments, **keywords)
            except TypeError as error:
                complaints.append(str(error))
        whole = Call(function_name(self.subject), *call.args, **{**call.kwargs, **keywords})
        raise WrongSignature(
            f"its signature does not fit ({complaints[0]}); wrap it, or narrow the scope\n"
            f"we called {whole!r}\nit takes {self._signature}"
        )

    def _keywords(self, conv: Conv, call: Call) -> dict[str, Any]:
        kept = {
            name: value
            for name, value in call.kwargs.items()
            if self._takes(name) or not self.is_default(conv, name, value)
        }
        return {**kept, "residual": Name("r")} if conv.residual else kept

    def is_default(self, conv: Conv, name: str, value: Any) -> bool:
        if name == "padding":
            return not any(map(any, conv.padding))
        if name == "bias":
            return not value
        if name == "output_padding":
            return not any(value)
        if name == "dimension_numbers":
            return bool(value[0].startswith("NC") and value[1].startswith("OI"))
        ones = isinstance(value, (list, tuple)) and set(value) == {1}
        return ones or value in (1, "NHWC", "zeros", "channels_last")

    def shown(self, conv: Conv, call: Call) -> str:
        return repr(Call(function_name(self.subject), *call.args, **self._keywords(conv, call)))


class BiasedStandIn(StandIn):
    """For a function after which the bias is added. In front of an activation that cannot be, so
    there the subject gets the bias by keyword."""

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any, residual: Any = None) -> Any:
        adapter: Any = self
        call = adapter.call(conv)
        if conv.activation and b is not None:
            call.kwargs["bias"], b = b, None
        y = call.run(**adapter.namespace, x=x, w=w, r=residual)
        return adapter.with_bias(conv, y, b)
