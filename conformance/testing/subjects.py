"""From the arguments of `assert_conforms` to a backend, an adapter and cases."""

import os
import sys
from collections.abc import Iterable, Mapping
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from conformance.config.likes import LIKES, like_name, like_of
from conformance.generation.bundled import default_cases, load
from conformance.model.adapter import Adapter
from conformance.spec.case import Case
from conformance.spec.files.loader import load_mapping
from conformance.worker.loading import load_object

CaseSource = str | os.PathLike[str] | Mapping[str, Any]
Covered = str | os.PathLike[str] | ModuleType

# What says which convolution a Keras layer computes.
_KERAS_KEYS = """filters depth_multiplier kernel_size strides padding output_padding dilation_rate
    groups data_format use_bias""".split()  # noqa: SIM905


def name_of_like(like: Any) -> str:
    """A framework that is not imported cannot be the one that was meant."""
    for name in (name for name in LIKES if not LIKES[name].has_step):
        package, _, rest = name.partition(".")
        module = sys.modules.get("tensorflow" if package == "tf" else package)
        known = attrgetter(rest)(module) if module else None
        if module and (like is known or like is getattr(known, "default", known)):
            return name
        if module and LIKES[name].is_layer and isinstance(like, known):  # type: ignore[arg-type]
            return like_name(f"{name}({_arguments(like)})")
    own = getattr(like, "__name__", "")
    if own in ("causal_conv1d_fn", "causal_conv1d"):
        return own if own in LIKES else f"fla.{own}"
    return like_name(like if isinstance(like, str) else own or repr(like))


def _arguments(layer: Any) -> str:
    if hasattr(layer, "extra_repr") and not hasattr(layer, "get_config"):
        return str(layer.extra_repr())
    config = layer.get_config()
    return ", ".join(f"{key}={config[key]!r}" for key in _KERAS_KEYS if key in config)


def adapter_for(subject: Any, like: str, device: str | None, step: Any = None) -> Adapter:
    options: dict[str, Any] = {"device": device} if device else {}
    if step and not (like and like_of(like).has_step):
        raise TypeError('step goes with like="causal_conv1d_fn" or like="fla.causal_conv1d"')
    is_class = isinstance(subject, type) and issubclass(subject, Adapter)
    if like and (is_class or isinstance(subject, Adapter) or not callable(subject)):
        raise TypeError(f"with like, the subject must be a function or a layer, not {subject!r}")
    if like:
        options |= {"function": subject, "like": like} | ({"step": step} if step else {})
        subject = load_object(like_of(like).adapter)
    elif isinstance(subject, Adapter) and device:
        raise TypeError("device is for a function or a class; give an adapter its own options")
    elif not (is_class or isinstance(subject, Adapter)):
        raise TypeError(
            "the subject is not an Adapter, so say with like= what it stands in for, such as "
            "torch.nn.functional.conv2d, torch.nn.Conv2d, jax.lax.conv_general_dilated, "
            "tf.nn.conv2d, keras.layers.Conv2D or 'causal_conv1d_fn'"
        )
    adapter: Adapter = subject if isinstance(subject, Adapter) else subject(options)
    return adapter


def covered(given: bool | Covered | Iterable[Covered]) -> bool | list[str]:
    """The argument `cover`, as a backend has it."""
    if isinstance(given, bool):
        return given
    listed: Any = [given] if isinstance(given, str | os.PathLike | ModuleType) else given
    return [one.__name__ if isinstance(one, ModuleType) else os.fspath(one) for one in listed]


def cases_from(given: CaseSource | Iterable[CaseSource] | None) -> list[Case]:
    if given is None:
        return default_cases()
    sources = [given] if isinstance(given, str | os.PathLike | Mapping) else list(given)
    cases = []
    for number, source in enumerate(sources, start=1):
        if isinstance(source, Mapping):
            cases += load_mapping(source, number)
        else:
            for file in _files(Path(source)):
                cases += load(file, large=None).cases
    return cases


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(
        f for f in path.rglob("*") if f.name.lower().endswith((".conv.yaml", ".conv.yml"))
    )
