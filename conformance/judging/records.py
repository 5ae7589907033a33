"""The lines of results.jsonl. Fields may be added; none is removed or changes its meaning."""

import os
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter

from conformance.judging.switches import published
from conformance.judging.verdicts import BAD, Verdict

# The kind of a refusal that the case allows.
REFUSAL = "refusal"


def backend_name(written: str) -> str:
    """One name for a backend that is given by a path, however that path is typed."""
    path, colon, member = written.rpartition(":") if ".py:" in written else (written, "", "")
    if "." not in path or ("/" not in path and os.sep not in path):
        return written
    path = os.path.abspath(path) if os.path.isabs(path) else os.path.normpath(path)
    return path.removeprefix(os.getcwd() + os.sep).replace(os.sep, "/") + colon + member


BackendName = Annotated[str, AfterValidator(backend_name)]


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow")

    def json_line(self) -> str:
        return self.model_dump_json() + "\n"


class Picture(_Record):
    where: str
    expected: list[list[str]]
    actual: list[list[str]]
    difference: list[list[str]]


def _omitted(value: object) -> bool:
    return value is None or value == "" or value is False


def _sparse(default: Any) -> Any:
    return Field(default, exclude_if=_omitted)


def _sparse_none() -> Any:
    return Field(None, exclude_if=lambda value: value is None)


class CheckRecord(_Record):
    verdict: Verdict
    # A word for the sort of failure, by which failures are grouped and shrunk.
    kind: str = _sparse("")
    detail: str = _sparse("")
    diagnosis: str | None = _sparse(None)
    known: bool = _sparse(False)
    # Whether it went wrong again on each of several repeats.
    steady: bool = _sparse(False)
    data: str = _sparse("")
    wrong: int | None = _sparse(None)
    elements: int | None = _sparse(None)
    max_error: float | None = _sparse(None)
    share_of_bound: float | None = _sparse(None)
    picture: Picture | None = _sparse(None)

    @property
    def refused(self) -> bool:
        """Whether it passed by an allowed refusal, which compares nothing."""
        return self.verdict == "pass" and self.kind == REFUSAL

    def model_post_init(self, _: Any) -> None:
        # Stored results may have no kind for a refusal.
        if not self.kind and self.detail.startswith("refused with "):
            self.kind = REFUSAL


class RunRecord(_Record):
    type: Literal["run"] = "run"
    format: Literal[1] = 1
    id: str = ""
    time: str = ""
    shard: Annotated[str, Field(pattern=r"^[1-9][0-9]{0,3}/[1-9][0-9]{0,3}$")] | None = None
    version: str = ""
    os: str = ""
    cpu: str = ""
    cpu_flags: list[str] = []
    backends: list[BackendName] = []
    # Whether this is a copy that `report` made. Stored results may not say.
    merged: bool | None = _sparse_none()
    # Where it copied the run from, if that was below the folder of the merge.
    merged_from: str = _sparse("")


class Branches(_Record):
    """What the cases of a run reach of a subject's own code, in the functions that they enter."""

    ran: int
    total: int
    # Each as file:line or file:first-last.
    lines_not_run: list[str] = []


class BackendRecord(_Record):
    type: Literal["backend"] = "backend"
    name: BackendName
    versions: dict[str, str] = {}
    device: str = ""
    device_model: str = _sparse("")
    driver: str = _sparse("")
    # Whether its worker ran under QEMU. These three then stand in place of the run's.
    emulated: bool = _sparse(False)
    os: str = _sparse("")
    cpu: str = _sparse("")
    cpu_flags: list[str] = Field(default=[], exclude_if=lambda flags: not flags)
    # The versions of the kernel libraries under it, such as cudnn and onednn.
    libraries: dict[str, str] = Field(default={}, exclude_if=lambda found: not found)
    threads: int | None = None
    env: dict[str, str] = {}
    # The checks whose optional method the adapter lacks.
    left_out: list[str] = []
    # Whether guards reach the kernel's memory. Without them, `bounds` never passes.
    guarded: bool = True
    # Whether the kernel is a framework's own. Stored results may not say.
    built_in: bool | None = _sparse_none()
    # If its code was watched. If it could have been, `untraced` says what that takes.
    branches: Branches | None = _sparse_none()
    untraced: str = _sparse("")
    # Why it could not start, if it could not.
    error: str | None = None

    @property
    def switches(self) -> list[str]:
        """Stored results may hold the values of other variables too."""
        return [f"{name}={value}" for name, value in published(self.env).items()]

    @property
    def forward_only(self) -> bool:
        return {"grad_input", "grad_kernel", "grad_bias"} <= set(self.left_out)

    @property
    def label(self) -> str:
        notes = ["forward only"] * self.forward_only + [self.cpu] * self.emulated
        return f" ({', '.join(notes)})" if notes else ""

    @property
    def device_facts(self) -> list[str]:
        """Those that neither the run's processor nor the packages tell."""
        model = "" if self.device in ("", "cpu") else self.device_model
        libraries = [f"{k} {v}" for k, v in self.libraries.items() if k not in self.versions]
        return list(filter(None, [model, self.driver and f"driver {self.driver}", *libraries]))

    @property
    def packages(self) -> str:
        """The versions under test, without Python's and NumPy's if there are others."""
        own = {k: v for k, v in self.versions.items() if k not in ("python", "numpy")}
        return ", ".join(f"{name} {version}" for name, version in (own or self.versions).items())


class ResultRecord(_Record):
    type: Literal["result"] = "result"
    id: str
    file: str = ""
    line: int = 1
    name: str
    backend: BackendName
    case: dict[str, Any]
    verdict: Verdict
    checks: dict[str, CheckRecord]
    intermittent: bool = False
    # The ids of the cases that must run first, in the same process, for the failure to show.
    needs_earlier: list[str] = Field(default=[], exclude_if=lambda ids: not ids)
    diagnosis: str | None = None
    known_issue: str | None = None
    known_issue_ids: list[str] = Field(default=[], exclude_if=lambda ids: not ids)
    # Whether a known issue that excuses it does not show on every run.
    known_intermittent: bool = _sparse(False)
    # Records of the framework under a user's adapter that match the failure, and excuse nothing.
    resembles: list[str] = Field(default=[], exclude_if=lambda texts: not texts)
    # Known issues that cover this case: true where it shows the fault, false where it does not.
    covered_by: dict[str, bool] = {}
    # For those that show, the address of the upstream report. Their text ends in it too.
    links: dict[str, str] = Field(default={}, exclude_if=lambda found: not found)
    description: str = ""
    source: str = ""
    call: str = ""
    # The kernel library's own names for what ran, where it tells.
    implementation: str = _sparse("")
    oracle: str = ""
    custom_rule: bool = False
    repeat: str = ""
    # The end of what the adapter printed, if the case went wrong.
    printed: str = _sparse("")

    def model_post_init(self, _: Any) -> None:
        # Stored results may have the addresses only in the texts.
        if self.covered_by and "links" not in self.model_fields_set:
            found = (re.fullmatch(r"(?s).* \((https?://\S+)\)", text) for text in self.covered_by)
            self.links = {match[0]: match[1] for match in found if match}

    @property
    def unexpected(self) -> bool:
        return self.verdict in BAD and not self.known_issue

    @property
    def refused(self) -> bool:
        return self.verdict == "pass" and all(check.refused for check in self.checks.values())

    @property
    def reason(self) -> str:
        """The first line of what decided the verdict."""
        deciding = (check for check in self.checks.values() if check.verdict == self.verdict)
        return next((check.detail.partition("\n")[0] for check in deciding if check.detail), "")


class EndRecord(_Record):
    type: Literal["end"] = "end"
    counts: dict[str, int] = {}
    # Backends whose scope left them none of the run's cases.
    out_of_scope: list[BackendName] = Field(default=[], exclude_if=lambda names: not names)


Record = RunRecord | BackendRecord | ResultRecord | EndRecord
RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="type")])
