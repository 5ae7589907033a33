"""A backend, and how its entry in the configuration is read."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from conformance.config.likes import like_name, like_of
from conformance.config.offer import EVERYTHING, Offer, names_split
from conformance.config.requirements import requirements
from conformance.model.activations import parsed
from conformance.model.adapter import is_built_in
from conformance.model.conv import NEIGHBOURS
from conformance.model.dtypes import PRECISIONS
from conformance.model.geometry import SIZE_KEEPING
from conformance.model.processors import PROCESSORS
from conformance.model.roles import DIFFERENTIABLE
from conformance.spec import spelling
from conformance.spec.conditions import CONDITION, Condition, Written, read_condition, read_scope
from conformance.spec.keys import ACTIVATION, Activation, Side
from conformance.spec.problems import Problem
from conformance.spec.validation import Model, choices, many, unknown, validate

BUILT_IN = Path(str(resources.files("conformance.backends"))).resolve()
LIBRARY_ADAPTER = "conformance.backends.c.library:LibraryAdapter"
_KERNEL_KEYS = ("adapter", "function", "library", "command")
# The further functions that may go with `function`.
_COMPANIONS = ("step", "kernel", "bias")
_Function = Annotated[
    str, Field(pattern=r".:[^\W\d]\w*$", description="file.py:name or package.module:name")
]
PYTHON_VERSION = re.compile(r"\d+(\.\d+){0,2}")

if TYPE_CHECKING:
    Precision = str
    Neighbour = str
    ProcessorName = str
else:
    Precision = Literal[tuple(PRECISIONS)]
    Neighbour = Literal[NEIGHBOURS]
    ProcessorName = Literal[tuple(PROCESSORS)]


class Declared(Model):
    """What is said of a subject, in its entry or in the arguments of `assert_conforms`."""

    activation: Activation | None = Field(None, description=ACTIVATION)
    residual: Side | None = Field(None, description="before or after (the activation)")
    forward_only: bool = Field(False, description="true or false")
    cover: bool | str | list[str] = Field(
        True, description="true, false, or a list of files, folders and modules"
    )


class _BackendKeys(Declared):
    secret = ("env",)
    extends: str | None = Field(None, description="a backend's name")
    adapter: str = Field(
        "", pattern=r".:[^\W\d]\w*$", description="file.py:Class or package.module:Class"
    )
    function: _Function = ""
    library: str = Field("", min_length=1, description="the path of a shared library")
    command: Annotated[str | list[str | int], Field(min_length=1)] = Field(
        "", description="a program and its arguments, such as [node, adapter.mjs]"
    )
    like: str = Field("", description="a function's name, such as torch.nn.functional.conv2d")
    step: _Function = ""
    kernel: _Function = ""
    bias: _Function = ""
    neighbours: list[Neighbour] = Field([], description=f"a list of any of {choices(NEIGHBOURS)}")
    options: dict[str, Any] = Field({}, description="a mapping")
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], str] = Field(
        {}, description="a mapping from variables to values"
    )
    requires: str | list[str] = Field([], description="a list of requirements")
    python: str | None = Field(None, description="a version such as 3.11, or an interpreter's path")
    processor: ProcessorName | None = Field(None, description=choices(PROCESSORS))
    ranks: bool = Field(False, description="true or false")
    not_on: list[str] = Field([], description="a list of systems, such as darwin")
    index: str | None = Field(None, description="the address of a package index")
    not_older_than: str = Field("", description="a package's name")
    prerelease: bool = Field(False, description="true or false")
    scope: Written | None = Field(None, description=CONDITION)
    interface: Written | None = Field(None, description=CONDITION)
    implemented: Written | None = Field(None, description=CONDITION)
    precision: Precision | Annotated[int, Field(ge=2, le=53)] | None = Field(
        None, description=choices([*PRECISIONS, "a number of significant bits"])
    )
    fast_algorithms: bool | Written = Field(False, description=f"true, false, or {CONDITION}")
    modules: list[str] = Field([], description="a list of modules that must be installed")
    packages: list[str] = Field([], description="a list of the packages that provide the modules")


@dataclass(frozen=True)
class Backend:
    name: str
    adapter: str = ""
    # For a bare function: the framework's function that it stands in for.
    like: str = ""
    # A program that speaks the protocol, in place of a Python worker.
    command: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    requires: tuple[str, ...] = ()
    python: str | None = None
    # The processor that QEMU emulates for its worker.
    processor: str | None = None
    # Whether a split case runs in a worker for each of its devices.
    ranks: bool = False
    # The values of `sys.platform` for which its framework is built without what it stands for.
    not_on: tuple[str, ...] = ()
    index: str | None = None
    prerelease: bool = False
    # The package whose newest release, for any Python, its first requirement must reach.
    not_older_than: str = ""
    scope: Condition | None = None
    # The cases that its API has arguments for. Others would be skipped, so none of them is made.
    interface: Condition | None = None
    # Those that its framework does not refuse. Only bundled cases try the others.
    implemented: Condition | None = None
    # The neighbours that it computes where a case has them, and the two that it may always have.
    neighbours: tuple[str, ...] = ()
    activation: Any = None
    residual: str | None = None
    forward_only: bool = False
    # Whether it is a layer that pads by itself, whatever its `like` says of the padding.
    pads_itself: bool = False
    # Whether cases are steered into the kernel's branches; or the files and modules that have them.
    cover: bool | Sequence[str] = True
    precision: str | int | None = None
    fast_algorithms: Condition | None = None
    modules: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    # Where a module adapter may be found besides the interpreter's own path.
    folder: Path | None = None
    # The backends whose kernels this one runs: those it extends while keeping their adapter.
    ancestors: tuple[str, ...] = ()
    # What a fork server imports, if that is not the adapter's module: names with spaces between.
    preloaded: str = ""

    @property
    def built_in(self) -> bool:
        """Whether the kernel under test is a framework's, through one of our adapters."""
        if self.command:
            return self.folder == BUILT_IN
        return is_built_in(self.adapter) and not (self.like or self.library)

    @property
    def library(self) -> str | None:
        """The user's shared library, if that is what is checked."""
        return self.options.get("library") if self.adapter == LIBRARY_ADAPTER else None

    @cached_property
    def whole_scope(self) -> Condition | None:
        """The scope that was written, inside that of `like`."""
        if not self.like:
            return self.scope
        like = like_of(self.like)
        whole = read_condition(like.scope)
        always = {key for key in ("activation", "residual") if getattr(self, key)}
        for key, limit in like.usual.items():
            whole &= read_condition({} if key in always | self.lifted_limits else limit)
        return whole & self.scope if self.scope else whole

    @property
    def lifted_limits(self) -> set[str]:
        """The usual limits of its `like` that its scope lifts, by naming their key in any form."""
        named = self.scope.keys if self.scope else set()
        named |= {"padding"} if "padding_style" in named else set()
        return named & like_of(self.like).usual.keys()

    @property
    def offer(self) -> Offer:
        """As far as its entry tells. Once started, a user's adapter may tell more."""
        always = [key for key in ("activation", "residual") if getattr(self, key)]
        activation, parameters = parsed(self.activation)
        return Offer(
            written_scope=self.scope,
            scope=self.whole_scope,
            interface=EVERYTHING if self.pads_itself else self.interface or EVERYTHING,
            implemented=self.implemented or EVERYTHING,
            neighbours=(*self.neighbours, *always),
            activation=activation,
            activation_parameters=parameters,
            residual=self.residual,
            gradients=() if self.forward_only else DIFFERENTIABLE,
        )

    @property
    def promises_autocast(self) -> bool:
        """A user's op need not take part in autocast, unless its scope names that key."""
        return self.built_in or bool(self.scope and "autocast" in self.scope.keys)

    def on(self, processor: str | None) -> "Backend":
        """The same under the emulator, if a processor is named. Raises Problem."""
        if processor and self.command:
            raise Problem("a command runs on this machine, so it takes no processor", "processor")
        if processor and self.python and not PYTHON_VERSION.fullmatch(self.python):
            raise Problem("with a processor, python must be a version such as 3.11", "python")
        return replace(self, processor=processor) if processor else self

    @property
    def lineage(self) -> tuple[str, ...]:
        return (self.name, *self.ancestors)


def read_backend(name: str, written: Any, known: Mapping[str, Backend], folder: Path) -> Backend:
    """`known` are the backends read so far, and `folder` holds the configuration file."""
    if isinstance(written, dict) and isinstance(written.get("precision"), str):
        written["precision"] = spelling.value("dtype", written["precision"])
    if isinstance(written, dict) and "activation" in written:
        written["activation"] = spelling.value("activation", written["activation"])
    keys = validate(_BackendKeys, written, f"the backend {name}")
    if keys.extends and keys.extends not in known:
        raise Problem(f"extends: {unknown('backend', keys.extends, known)}", "extends")
    # A name that is given again, with no `extends`, adjusts the earlier backend of that name.
    like = like_name(keys.like) if keys.like else ""
    device = str(keys.options.get("device", ""))
    parent = known.get(keys.extends or name) or (
        on_device(known, like_of(like).backend, device) if like else Backend(name)
    )
    if like and keys.scope and names_split(read_scope(keys.scope)):
        parent = for_splits(parent, known, like)
    own_keys = keys.model_fields_set - {"extends", *_COMPANIONS, *_KERNEL_KEYS}
    given = {key: getattr(keys, key) for key in own_keys}
    given["options"] = {**parent.options, **keys.options}
    given["env"] = {**parent.env, **keys.env}
    listed = ("requires", "modules", "packages", "neighbours", "not_on")
    given |= {key: many(given[key]) for key in listed if key in given}
    if not isinstance(keys.cover, bool):
        given["cover"] = [str(folder / n) if (folder / n).exists() else n for n in many(keys.cover)]
    if "like" in given:
        given["like"] = like
    requirements(many(keys.requires), "requires")
    requirements(keys.packages, "packages")
    conditions = ("scope", "interface", "implemented")
    given |= {key: read_scope(given[key]) for key in conditions if given.get(key) is not None}
    if "fast_algorithms" in given:
        fast = keys.fast_algorithms
        given["fast_algorithms"] = read_condition({} if fast is True else fast) if fast else None
    if keys.python and not PYTHON_VERSION.fullmatch(keys.python) and Path(keys.python).parent.name:
        given["python"] = str(folder / Path(keys.python).expanduser())
    if (keys.function or like) and not (keys.function and (like or parent.like)):
        raise Problem("function and like go together, and in place of adapter", "function")
    if keys.step and not (keys.function and like_of(like or parent.like).has_step):
        raise Problem("step goes with function, and the like of a causal convolution", "step")
    if (keys.kernel or keys.bias) and not (keys.function and like_of(like or parent.like).is_layer):
        key = "kernel" if keys.kernel else "bias"
        raise Problem(f"{key} goes with function, and the like of a layer", key)
    if keys.residual and keys.library:
        raise Problem("the C interface takes no residual", "residual")
    if keys.neighbours and (keys.function or keys.library):
        raise Problem("neighbours is for an adapter; give activation or residual", "neighbours")
    if kernel := _kernel(keys, like or parent.like, folder):
        given["options"] |= kernel.pop("options", {})
        given |= {"adapter": "", "like": "", "command": (), "folder": folder, "ancestors": ()}
        # A kernel of one's own may have arguments that the framework lacks.
        own: dict[str, Any] = {} if keys.function or folder == BUILT_IN else {"interface": None}
        if keys.function and (interface := like_of(kernel["like"]).interface) is not None:
            own = {"interface": read_condition(interface)}
        given = own | {"neighbours": (), "implemented": None} | given | kernel
    elif keys.extends and folder != BUILT_IN:
        # Built-in variants differ from their parents on purpose, so they inherit no known issue.
        given["ancestors"] = parent.lineage
    backend = replace(parent, name=name, **given)
    if names_own_padding(backend.like, backend.scope):
        options = {**backend.options, "pads_itself": True}
        backend = replace(backend, pads_itself=True, options=options)
    if not (backend.adapter or backend.command):
        others = "function with like, library or command"
        raise Problem(f"the backend {name} needs adapter or extends, or {others}")
    if backend.command and (backend.requires or backend.python):
        raise Problem("a command brings its own environment, so it takes no requires or python")
    return backend.on(backend.processor)


def names_own_padding(like: str, scope: Condition | None) -> bool:
    """Whether the scope of a layer says that it always pads to keep the size."""
    if not (like and like_of(like).is_layer and scope):
        return False
    paddings = scope.only(("padding", "padding_style")).alternatives
    return all(
        any(spelling.value("padding", entry.wanted) in SIZE_KEEPING for entry in entries)
        for entries in paddings
    )


def for_splits(backend: Backend, known: Mapping[str, Backend], like: str) -> Backend:
    """With the ranks or the virtual devices that the like's framework needs. Raises Problem."""
    split = known.get(f"{like_of(like).backend}-split")
    if not split or like_of(like).is_layer:
        raise Problem(
            "a scope that names split needs a function of PyTorch or JAX as like", "scope"
        )
    return replace(backend, ranks=split.ranks, env={**split.env, **backend.env})


def on_device(known: Mapping[str, Backend], name: str, device: str) -> Backend:
    """A built-in backend, or its twin for CUDA where the device is such."""
    is_cuda = device.partition(":")[0] in ("cuda", "gpu")
    return known.get(f"{name}-cuda" if is_cuda else name) or known[name]


def _kernel(keys: _BackendKeys, like: str, folder: Path) -> dict[str, Any]:
    """The fields that say what is checked, if the entry names that."""
    named = [key for key in _KERNEL_KEYS if getattr(keys, key)]
    if len(named) > 1:
        raise Problem(f"give only one of {choices(named, 'and')}", named[-1])
    if keys.function:
        options = {"function": located(keys.function, folder, "function"), "like": like}
        options |= {k: located(text, folder, k) for k in _COMPANIONS if (text := getattr(keys, k))}
        return {"adapter": like_of(like).adapter, "like": like, "options": options}
    if keys.library:
        return library_fields(keys.library, folder)
    if keys.command:
        return {"command": _words(keys.command, folder)}
    return {"adapter": located(keys.adapter, folder)} if keys.adapter else {}


def library_fields(written: str, folder: Path) -> dict[str, Any]:
    path = folder / Path(written).expanduser()
    if not path.is_file():
        raise Problem(f"library={written}: there is no file {path}", "library")
    interface = read_scope({"memory": "contiguous", "padding_mode": "zeros"})
    options = {"library": str(path.resolve())}
    return {"adapter": LIBRARY_ADAPTER, "options": options, "interface": interface}


def _words(command: str | list[str | int], folder: Path) -> tuple[str, ...]:
    lexer = shlex.shlex(str(command), posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    # On Windows, a backslash is part of a path.
    lexer.escape = "" if sys.platform == "win32" else lexer.escape
    try:
        program, *arguments = lexer if isinstance(command, str) else map(str, command)
    except ValueError:
        raise Problem(f"command={command}: give a list of words", "command") from None
    # A user's command runs in the configuration's folder; ours run where the user's packages are.
    return (program, *(str(folder / word) if folder == BUILT_IN else word for word in arguments))


def located(reference: str, folder: Path, key: str = "adapter") -> str:
    """`file.py:Name` with the file's whole path. `package.module:Name` stays as it is."""
    source, _, name = reference.rpartition(":")
    if not source.endswith(".py"):
        return reference
    if not (folder / source).is_file():
        raise Problem(f"{key}={reference}: there is no file {folder / source}", key)
    return f"{(folder / source).resolve()}:{name}"
