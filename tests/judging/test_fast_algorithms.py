"""A Winograd kernel in low precision passes once that is declared, and its faults still fail."""

import pytest
from harness import make_case, try_case
from winograd import SCOPE, DropsATap, DropsOneWeight, Winograd, WrongEdge

from conformance.judging.tolerance import Arithmetic
from conformance.testing import assert_conforms

SMALL = {"elements": {"max": 30_000}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "precision", "bits"),
    [("float32", "tf32", 11), ("float16", None, 11), ("bfloat16", "bfloat16", 8)],
)
def test_it_passes_the_default_cases(dtype, precision, bits):
    scope = SCOPE | SMALL | {"dtype": dtype}
    results = assert_conforms(
        Winograd({"bits": bits}), scope=scope, precision=precision, fast_algorithms=True
    )
    assert any(result.verdict == "pass" for result in results)


@pytest.mark.parametrize("channels", [1, 4, 64, 300])
@pytest.mark.parametrize("adapter", [Winograd, DropsATap, DropsOneWeight, WrongEdge])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_one_missing_term_stands_out_from_its_noise(adapter, channels, dtype):
    case = make_case(
        batch=2,
        in_channels=channels,
        out_channels=8,
        input=[9, 10],
        kernel=3,
        padding=1,
        dtype=dtype,
    )
    trial = try_case(adapter(), case, Arithmetic("tf32", fast_algorithms=True))
    assert trial.verdict == ("pass" if adapter is Winograd else "fail")


def test_it_fails_until_both_are_declared_and_is_told_so():
    case = make_case(batch=2, in_channels=64, out_channels=8, input=[9, 10], kernel=3)
    for declared in Arithmetic(), Arithmetic("tf32"), Arithmetic(fast_algorithms=True):
        record = try_case(Winograd(), case, declared).checks["output"]
        assert "declare fast_algorithms and that precision" in record.diagnosis


def test_a_bound_that_would_pass_zeros_passes_nothing():
    class Zeros(Winograd):
        def y(self, *arguments):
            return 0 * super().y(*arguments)

    case = make_case(batch=2, in_channels=8, out_channels=8, input=[9, 10], kernel=3)
    assert try_case(Zeros(), case, Arithmetic(4, True)).checks["output"].verdict == "unsupported"
