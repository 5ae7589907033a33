"""From the arguments of `assert_conforms` to a backend, an adapter and cases."""

import contextlib
import inspect
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from conformance.config.backend import Backend, Declared, for_splits, names_own_padding
from conformance.config.configuration import load_config
from conformance.config.likes import LIKES, like_name, like_of
from conformance.config.offer import names_split
from conformance.errors import GaveUp, InputError
from conformance.generation.bundled import default_cases, load
from conformance.model.adapter import Adapter, CannotCheck, WrongSignature
from conformance.model.dtypes import PRECISIONS
from conformance.report.baseline import Baseline, earlier_baseline, read_baseline
from conformance.spec import spelling
from conformance.spec.case import Case
from conformance.spec.conditions import read_condition, read_scope
from conformance.spec.files.loader import as_yaml, load_mapping
from conformance.spec.problems import Problem
from conformance.spec.validation import validate
from conformance.worker.loading import load_object

CaseSource = str | os.PathLike[str] | Mapping[str, Any]
Covered = str | os.PathLike[str] | ModuleType

Conditions = Mapping[str, Any] | Sequence[Mapping[str, Any]]
# The arguments that say which convolution a layer of Keras, Flax or Equinox computes.
_GEOMETRY = """filters depth_multiplier kernel_size strides padding output_padding dilation_rate
    groups data_format use_bias features in_features out_features input_dilation kernel_dilation
    feature_group_count transpose_kernel num_spatial_dims in_channels out_channels stride dilation
    padding_mode""".split()  # noqa: SIM905


@contextlib.contextmanager
def as_errors_of_the_call() -> Iterator[None]:
    __tracebackhide__ = True
    try:
        yield
    except GaveUp as error:
        raise RuntimeError(str(error)) from None
    except (CannotCheck, InputError, Problem, WrongSignature) as error:
        raise ValueError(str(error)) from None


def name_of_like(like: Any) -> str:
    """A framework that is not imported cannot be the one that was meant."""
    for name in (name for name in LIKES if not LIKES[name].has_step):
        package, _, rest = name.rpartition(".") if name.startswith("flax") else name.partition(".")
        module = sys.modules.get("tensorflow" if package == "tf" else package)
        known = attrgetter(rest)(module) if module else None
        if module and (like is known or like is getattr(known, "default", known)):
            return name
        if module and LIKES[name].is_layer and isinstance(like, known):  # type: ignore[arg-type]
            return like_name(f"{name}({_arguments(like, known)})")
    own = getattr(like, "__name__", "")
    if own in ("causal_conv1d_fn", "causal_conv1d"):
        return own if own in LIKES else f"fla.{own}"
    return like_name(like if isinstance(like, str) else own or repr(like))


def _arguments(layer: Any, kind: Any) -> str:
    """As the framework's own class would print them. A subclass may print others."""
    if hasattr(layer, "extra_repr") and not hasattr(layer, "get_config"):
        return str(kind.extra_repr(layer))
    names = (name for name in inspect.signature(kind.__init__).parameters if name in _GEOMETRY)
    return ", ".join(f"{name}={getattr(layer, name)!r}" for name in names)


def backend_for(
    like: str,
    scope: Conditions | None,
    precision: str | int | None,
    fast: bool,
    fused: dict[str, Any],
) -> Backend:
    """It has no name yet."""
    if precision not in (None, *PRECISIONS, *range(2, 54)):
        raise ValueError(f"precision={precision!r}: give {', '.join(PRECISIONS)} or 2 to 53 bits")
    interface = load_config().backend(like_of(like).backend).interface if like else None
    if like and (own := like_of(like).interface) is not None:
        interface = read_condition(own)
    read = None if scope is None else read_scope(as_yaml(scope))
    backend = Backend(
        "",
        like=like,
        interface=interface,
        scope=read,
        pads_itself=names_own_padding(like, read),
        precision=precision,
        fast_algorithms=read_condition({}) if fast else None,
        **dict(validate(Declared, spelling.keys(as_yaml(fused)), "an argument")),
    )
    if like and names_split(read):
        # The flag for virtual devices must be set before JAX starts, and so by the user.
        return replace(for_splits(backend, load_config().backends, like), env={})
    return backend


def adapter_for(
    subject: Any, backend: Backend, device: str | None, more: Mapping[str, Any]
) -> Adapter:
    """`more` are further options of a stand-in."""
    like = backend.like
    options: dict[str, Any] = {"device": device} if device else {}
    if "step" in more and not (like and like_of(like).has_step):
        raise TypeError('step goes with like="causal_conv1d_fn" or like="fla.causal_conv1d"')
    if more.keys() & {"kernel", "bias"} and not (like and like_of(like).is_layer):
        raise TypeError("kernel and bias go with a layer as like, such as torch.nn.Conv2d(3, 8, 3)")
    is_class = isinstance(subject, type) and issubclass(subject, Adapter)
    if like and (is_class or isinstance(subject, Adapter) or not callable(subject)):
        raise TypeError(f"with like, the subject must be a function or a layer, not {subject!r}")
    if like:
        options |= {"function": subject, "like": like, **more}
        options |= {"pads_itself": True} if backend.pads_itself else {}
        subject = load_object(like_of(like).adapter)
    elif isinstance(subject, Adapter) and device:
        raise TypeError("device is for a function or a class; give an adapter its own options")
    elif not (is_class or isinstance(subject, Adapter)):
        raise TypeError(
            "the subject is not an Adapter, so say with like= what it stands in for, such as "
            "torch.nn.functional.conv2d, torch.nn.Conv2d, jax.lax.conv_general_dilated, "
            "flax.nnx.Conv, tf.nn.conv2d, keras.layers.Conv2D or 'causal_conv1d_fn'"
        )
    adapter: Adapter = subject if isinstance(subject, Adapter) else subject(options)
    return adapter


def expected_failures(path: str | os.PathLike[str] | None, writing: bool) -> Baseline | None:
    if path is None and writing:
        raise ValueError("write_baseline needs baseline, the file to write")
    if path is None:
        return None
    if not (writing or os.path.exists(path)):
        raise ValueError(f"there is no baseline {path}; write_baseline=True makes one")
    return (earlier_baseline if writing else read_baseline)(Path(path))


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
