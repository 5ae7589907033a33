"""From one set of keys to one case."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from conformance.checks.registry import DEFAULT_CHECKS, applicable, default_checks
from conformance.checks.reuse import REUSE
from conformance.model.layouts import Layouts
from conformance.model.operations import BACKWARD
from conformance.model.roles import DIFFERENTIABLE, OPERANDS
from conformance.oracle.definition import Array
from conformance.oracle.draws import DATA_KINDS
from conformance.spec import spelling
from conformance.spec.case import Case, Origin
from conformance.spec.given import check_given_values, reported_role
from conformance.spec.keys import Keys
from conformance.spec.literals import flat_values, read_npz
from conformance.spec.neighbours import check_neighbours
from conformance.spec.problems import Contradiction, Problem
from conformance.spec.size_limits import TooLarge
from conformance.spec.sizes import resolve_sizes
from conformance.spec.splits import check_split
from conformance.spec.validation import many, validate

_NOWHERE = Origin()


def resolve(
    given: dict[str, Any], folder: Path = Path(), origin: Origin = _NOWHERE, combination: str = ""
) -> Case:
    """Keys must be in our spelling. An .npz is looked for in `folder`."""
    try:
        return _resolved(given, folder, origin, combination)
    except TooLarge as problem:
        if "data" in given:
            raise
        try:
            return _resolved(given | {"data": "separable"}, folder, origin, combination)
        except Contradiction as obstacle:
            raise TooLarge(f"{problem}; but {obstacle}", obstacle.key) from None


def _resolved(given: dict[str, Any], folder: Path, origin: Origin, combination: str) -> Case:
    keys = validate(Keys, given, "a case")
    wrt, checks = _requests(keys)
    sizes = resolve_sizes(keys, wrt, "final_state" in checks)
    literal_data = isinstance(keys.data, dict) or str(keys.data).endswith(".npz")
    case = Case(
        conv=sizes.conv,
        kernel_shape=sizes.kernel_shape,
        bias_size=sizes.bias_size,
        data=("literal",) if literal_data else _in_order(keys.data, DATA_KINDS),
        cotangent=keys.cotangent if isinstance(keys.cotangent, str) else "literal",
        seed=keys.seed,
        repeat=keys.repeat,
        checks=checks,
        expect=keys.expect if isinstance(keys.expect, str) else None,
        literals={},
        magnitude=_magnitude(keys),
        npz=keys.data if literal_data and isinstance(keys.data, str) else None,
        origin=origin,
        combination=combination,
    )
    if case.separable:
        _check_separable(case, keys)
    if sizes.nonsense and case.expect != "rejected":
        text = f"{sizes.nonsense}. To check that frameworks refuse it, add expect: rejected"
        raise Contradiction(text, sizes.nonsense.key)
    if case.expect == "rejected" and not (sizes.nonsense or case.empty):
        raise Contradiction(
            "expect=rejected, but this request has a meaning, so a framework may well compute it. "
            "Use expect: rejected_or_correct",
            "expect",
        )
    if literals := _literals(keys, case, folder):
        case = replace(case, literals=literals)
    if "bias" in case.conv.memory and not case.bias:
        raise Contradiction("memory names the bias, so the case needs bias: true", "memory")
    for role in sorted(case.conv.memory.keys() - BACKWARD.on(case.conv).arguments):
        raise Contradiction(f"memory names the {role}, which the case does not have", "memory")
    if case.conv.memory.get("norm") == "broadcast":
        raise Contradiction("the rows of a norm differ, so it cannot be a broadcast", "memory")
    check_neighbours(case)
    check_given_values(case)
    if "after" in given:
        case = replace(case, after=tuple(_predecessor(case, each) for each in many(keys.after)))
    check_split(case)
    return case


def outline(keys: dict[str, Any]) -> Case:
    """A result's case without its literal values, which may lie in a file that has gone."""
    spelled = {k for k in ("data", "cotangent", "expect") if isinstance(keys.get(k), dict)}
    spelled |= {"data"} if isinstance(keys.get("data"), str) else set()
    spelled |= {"cotangent"} if isinstance(keys.get("cotangent"), list) else set()
    return resolve({k: v for k, v in keys.items() if k in Keys.model_fields and k not in spelled})


def _check_separable(case: Case, keys: Keys) -> None:
    obstacles = {
        "data": len(case.data) > 1 and "other kinds of data",
        "cotangent": case.cotangent != "random" and "a cotangent of its own",
        "memory": set(case.conv.memory.values()) != {"contiguous"} and "views",
        "magnitude": bool(keys.magnitude) and "a magnitude",
        "after": bool(keys.after) and "after",
        "checks": not set(case.checks) <= {*DEFAULT_CHECKS, REUSE.name}
        and "checks beyond the default ones and reuse",
        "expect": (isinstance(keys.expect, dict) or case.expect == "rejected") and "this expect",
        "input": (case.empty or not case.conv.batch) and "an empty output",
    }
    for key, obstacle in obstacles.items():
        if obstacle:
            raise Contradiction(f"data=separable does not go with {obstacle}", key)


def _magnitude(keys: Keys) -> dict[str, int] | None:
    """What a predecessor leaves behind would vanish beside values of a far larger scale."""
    if keys.magnitude is None:
        return {} if "after" in keys.model_fields_set and keys.after != [] else None
    return dict(sorted(keys.magnitude.items()))


def _predecessor(case: Case, written: dict[str, Any]) -> Case:
    try:
        changes = spelling.keys(written)
        if "after" in changes:
            raise Problem("it cannot have an after of its own; give a list")
        predecessor = resolve(case.inherited_keys() | changes)
        if predecessor.separable:
            raise Problem("its data cannot be separable")
        if predecessor.literals or predecessor.npz:
            raise Problem("its data is drawn, so it takes no values")
        return predecessor
    except Problem as problem:
        raise type(problem)(f"after: {problem}", "after") from None


def _in_order(chosen: Any, order: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word for word in order if word in many(chosen))


def _requests(keys: Keys) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The gradients that are asked for, and the checks."""
    if keys.bias is False and keys.bias_shape:
        raise Contradiction("bias=false disagrees with bias_shape", "bias")
    has = {"bias": keys.bias or keys.bias_shape, "residual": keys.residual, "state": keys.state}
    operands = tuple(role for role in DIFFERENTIABLE if has.get(role, True))
    wrt = _in_order(operands if keys.wrt is None else keys.wrt, operands)
    if keys.wrt and not wrt:
        role = many(keys.wrt)[0]
        needed = "a residual" if role == "residual" else f"{role}: true"
        raise Contradiction(f"wrt=[{role}] needs {needed}", "wrt")
    if keys.expect == "rejected":
        return wrt, ("output",)
    asked = many(keys.checks or default_checks(wrt, keys.state))
    checks = applicable(asked, wrt)
    if not checks:
        text = f"checks={list(asked)} has nothing to compare when the gradients are {list(wrt)}"
        raise Contradiction(text, "checks")
    return wrt, checks


def _literals(keys: Keys, case: Case, folder: Path) -> dict[str, Array]:
    literals: dict[str, Array] = {}
    if "literal" not in (*case.data, case.cotangent) and not isinstance(keys.expect, dict):
        return literals
    layouts = Layouts.of(case.conv)
    shapes = {role: layouts.shape(role, case.shape(role)) for role in (*OPERANDS, "output")}
    if case.npz:
        shapes["bias"] = (case.bias_size or case.conv.out_channels,)
        literals |= read_npz(case.npz, folder, shapes)
    if not case.bias and "bias" in (keys.data if isinstance(keys.data, dict) else literals):
        raise Contradiction("data gives a bias, so the case needs bias: true", "data")
    if isinstance(keys.data, dict):
        literals |= {r: flat_values(v, shapes[r], "data", r) for r, v in keys.data.items()}
    if case.cotangent == "literal":
        literals["cotangent"] = flat_values(keys.cotangent, shapes["output"], "cotangent")
    for check, values in keys.expect.items() if isinstance(keys.expect, dict) else ():
        if check not in case.checks:
            text = f"expect gives {check}, which is not among the checks {list(case.checks)}"
            raise Contradiction(text, "expect")
        if check != "shape":
            literals[check] = flat_values(
                values, shapes[reported_role(case, check)], "expect", check
            )
        elif values == list(shapes["output"]):
            literals[check] = np.array(values, np.float64)
        else:
            text = f"the report's numbers are wrong: the shape is {list(shapes['output'])}"
            raise Problem(f"{text}, not {values}", "expect")
    return literals
