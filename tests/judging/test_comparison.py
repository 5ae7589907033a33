"""The comparison rules, from both sides, and what a failure is said to be."""

import numpy as np
import pytest
from harness import ORDINARY, ROOT, failing, make_case, try_case
from mistakes import geometry, ones, rounded, saturating, spatial, then, without, zeroed
from planted import KernelInOihw
from reference import Reference, cast

from conformance import Unsupported
from conformance.generation.bundled import load
from conformance.judging.tolerance import Arithmetic

DTYPES = ["float64", "float32", "float16", "bfloat16"]
LONG = {"batch": 4, "in_channels": 2, "out_channels": 2, "input": [160, 160], "kernel": 3}
# Some elements of its input gradient have no term, and so a bound of 0.
UNREACHED = {**ORDINARY, "stride": 3}
ONES = {"out_channels": 2, "input": [80, 80], "kernel": 3, "stride": 2, "padding": 1, "bias": True}
ONES |= {"data": "ones", "cotangent": "ones"}
REPEATED = {"batch": 1000, "out_channels": 8, "input": [20], "kernel": 1}
REPEATED |= {"memory": {"cotangent": "broadcast"}}


def faulty(piece, mistake):
    def method(self, conv, *arrays):
        return mistake(getattr(Reference(), piece), conv, *arrays)

    return type("Faulty", (Reference,), {piece: method})()


class Sequential(Reference):
    """Right, with the worst honest rounding: one running sum, in at least 32 bits."""

    def db(self, conv, x, w, dy):
        terms = np.moveaxis(dy, 1, 0).reshape(conv.out_channels, -1)
        return np.cumsum(terms, 1, np.float64 if conv.dtype == "float64" else np.float32)[:, -1]

    def dw(self, conv, x, w, dy):
        if conv.kernel != (1,) or conv.in_channels > 1:
            return super().dw(conv, x, w, dy)
        return self.db(conv, x, w, x.astype(float) * dy).reshape(w.shape)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "keys",
    [
        ORDINARY,
        UNREACHED,
        LONG,
        ONES,
        {**ONES, "data": {"input": 0.1, "kernel": 0.7}, "cotangent": 0.1},
        REPEATED,
        {**REPEATED, "memory": {"input": "broadcast", "cotangent": "broadcast"}},
    ],
)
def test_correct_rounding_is_never_accused(dtype, keys):
    assert (
        failing(try_case(Sequential(), make_case(**{"bias": True, **keys}, dtype=dtype))) == set()
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("keys", [ORDINARY, LONG])
@pytest.mark.parametrize("mistake", [then(np.zeros_like), without(2, np.s_[-1, :, -1, -1])])
def test_a_zero_gradient_or_one_missing_position_fails(dtype, keys, mistake):
    assert failing(try_case(faulty("dw", mistake), make_case(**keys, dtype=dtype))) == {
        "grad_kernel"
    }


@pytest.mark.parametrize("keys", [ORDINARY, LONG])
@pytest.mark.parametrize(
    ("dtype", "bits", "name"), [("float32", 11, "tf32"), ("float64", 24, "float32")]
)
def test_lower_precision_fails_until_it_is_declared(keys, dtype, bits, name):
    adapter, case = faulty("dw", rounded(bits)), make_case(**keys, dtype=dtype)
    trial = try_case(adapter, case)
    assert failing(trial) == {"grad_kernel"}
    assert trial.checks["grad_kernel"].kind == "precision"
    assert failing(try_case(adapter, case, Arithmetic(precision=name))) == set()


def test_one_missing_term_fails_in_a_sum_over_a_broadcast_batch():
    adapter = faulty("db", without(2, np.s_[-1, :, -1]))
    assert failing(try_case(adapter, make_case(**REPEATED, bias=True))) == {"grad_bias"}


def test_a_bias_gradient_that_stops_at_256_fails_whatever_is_declared():
    case = make_case(**ONES, dtype="bfloat16")
    trial = try_case(faulty("db", saturating), case, Arithmetic(fast_algorithms=True))
    assert failing(trial) == {"grad_bias"}
    assert "stop at 256" in trial.checks["grad_bias"].diagnosis


@pytest.mark.parametrize(
    ("mistake", "detail"),
    [
        (lambda y: y[:1], "has the shape [1, 4, 5, 5], expected [2, 4, 5, 5]"),
        (lambda y: y.astype(np.float64), "has the dtype float64"),
        (lambda y: np.where(y == y.max(), np.nan, y), "got nan"),
        (lambda y: np.where(y == y.max(), np.inf, y), "got inf"),
        (lambda y: None, "returned None"),
    ],
)
def test_what_is_compared_before_values(mistake, detail):
    check = try_case(faulty("forward", then(mistake)), make_case(**ORDINARY)).checks["output"]
    assert check.verdict == "fail"
    assert detail in check.detail


def refuse(*_):
    raise ValueError("no")


def slip(*_):
    raise NameError("the adapter's own mistake")


def unsupported(*_):
    raise Unsupported("no")


@pytest.mark.parametrize(
    ("keys", "forward", "verdict"),
    [
        ({"kernel": 9}, refuse, "pass"),
        ({"kernel": 9}, lambda f, *a: f(*a), "pass"),
        ({"kernel": 9}, lambda f, c, x, w, b: x, "fail"),
        ({"kernel": 9, "expect": "accepted"}, refuse, "error"),
        ({"groups": 2, "expect": "rejected"}, refuse, "pass"),
        ({"groups": 2, "expect": "rejected"}, slip, "error"),
        ({"groups": 2, "expect": "rejected"}, unsupported, "unsupported"),
        ({"groups": 2, "expect": "rejected"}, lambda f, c, x, w, b: x, "fail"),
        ({"expect": "rejected_or_correct"}, refuse, "pass"),
        ({"expect": "rejected_or_correct"}, then(np.negative), "fail"),
        ({}, refuse, "error"),
    ],
)
def test_when_raising_is_right(keys, forward, verdict):
    assert try_case(faulty("forward", forward), make_case(**ORDINARY | keys)).verdict == verdict


def test_static_inference_is_held_against_the_real_output():
    adapter = faulty("output_shape", lambda f, c, x, w, b: x.shape)
    trial = try_case(adapter, make_case(**ORDINARY))
    assert failing(trial) == {"shape"}
    assert "static inference says [2, 3, 7, 6]" in trial.checks["shape"].detail


def test_one_refused_gradient_does_not_hide_a_wrong_one():
    class Partial(Reference):
        dx = unsupported

        def dw(self, *arguments):
            return -super().dw(*arguments)

    checks = try_case(Partial(), make_case(**ORDINARY)).checks
    assert (checks["grad_input"].verdict, checks["grad_kernel"].verdict) == ("unsupported", "fail")


def test_the_shuffled_kernel_gradient_is_oihw_read_as_hwio():
    case = load(ROOT / "cases/reported/shuffled-kernel-gradient.conv.yaml").cases[0]
    trial = try_case(KernelInOihw(), case)
    assert failing(trial) == {"grad_kernel"}
    returned = trial.evidence["grad_kernel"].actual.transpose(2, 3, 1, 0).ravel()
    assert returned.tolist() == [16, 24, 40, 48, 20, 28, 44, 52]
    diagnosis = trial.checks["grad_kernel"].diagnosis
    assert "lie in OIHW order instead of HWIO" in diagnosis
    assert "several orders fit" in diagnosis


def noise(array):
    return array + np.random.default_rng(0).integers(1, 9, array.shape)


@pytest.mark.parametrize(
    ("piece", "mistake", "diagnosis"),
    [
        (
            "dw",
            then(lambda a: a.swapaxes(0, 1).reshape(a.shape)),
            "the values are right but lie in IOHW order instead of OIHW",
        ),
        ("dw", then(spatial), "the values are flipped along H and W"),
        ("dx", then(lambda a: np.roll(a, 1, 3)), "the values are shifted by +1 along W"),
        ("dw", then(lambda a: a / 2), "the values are scaled by 0.5"),
        ("dx", then(np.zeros_like), "all values are zero"),
        ("dx", then(lambda a: zeroed(a, np.s_[1])), "wrong only in sample 1 of 2"),
        ("dx", then(lambda a: zeroed(a, np.s_[:, 3])), "wrong only in channel 3 of 4"),
        ("dw", then(lambda a: zeroed(a, np.s_[3:])), "wrong only in group 1 of 2"),
        ("y", then(lambda a: zeroed(a, np.s_[:, :, [0, -1]])), "wrong only in the border"),
        ("y", geometry(dilation=ones), "dilation is ignored"),
        ("dw", geometry(stride=ones), "stride is ignored"),
        ("dx", geometry(padding=lambda c: ((0, 0), (0, 0))), "padding is ignored"),
        ("dx", lambda f, c, x, w, dy: f(c, x, spatial(w), dy), "computed with the kernel flipped"),
        ("y", lambda f, c, x, w, b: f(c, x, w, None), "the bias is not added"),
        (
            "dw",
            then(lambda a: a + np.random.default_rng().normal(size=a.shape)),
            "the values differ from run to run on the same data",
        ),
        ("dx", then(noise), "the errors are not confined to a border, a channel or a sample"),
    ],
)
def test_diagnosis(piece, mistake, diagnosis):
    case = make_case(
        batch=2, in_channels=4, out_channels=6, groups=2, input=[9, 8], kernel=[3, 4],
        stride=[2, 1], dilation=[1, 2], padding=2, bias=True,
    )  # fmt: skip
    trial = try_case(faulty(piece, mistake), case)
    assert [trial.checks[name].diagnosis for name in failing(trial)] == [diagnosis]


def test_swapped_gradients_are_named():
    adapter = faulty("backward", then(lambda gradients: [gradients[1], gradients[0], None]))
    checks = try_case(adapter, make_case(**ORDINARY)).checks
    assert checks["grad_input"].diagnosis.endswith("swapped: this is the right grad_kernel")


def test_a_custom_rule_does_not_excuse_a_wrong_gradient():
    class Masked(Reference):
        def dw(self, conv, x, w, dy):
            return zeroed(super().dw(conv, x, w, dy), 0) * self.options["factor"]

        def expected_gradients(self, conv, dx, dw, db):
            return dx, cast(conv, zeroed(dw, 0)), db

    assert failing(try_case(Masked({"factor": 1}), make_case(**ORDINARY))) == set()
    assert failing(try_case(Masked({"factor": 1.001}), make_case(**ORDINARY))) == {"grad_kernel"}


@pytest.mark.parametrize(
    "keys",
    [
        {"input": [1], "kernel": 1, "in_channels": 2, "out_channels": 1024, "dtype": "bfloat16"},
        {"input": [64, 64], "kernel": 3, "dtype": "bfloat16", "data": "ramp"},
        {
            "input": [32, 32],
            "kernel": 3,
            "dtype": "float16",
            "data": {"input": 0.05},
            "cotangent": 0.001,
        },
        {"input": [9], "kernel": 3, "cotangent": 0},
    ],
)
def test_no_data_lets_gradients_of_zeros_pass(keys):
    adapter = faulty("backward", then(lambda gradients: [0 * gradients[0], 0 * gradients[1], None]))
    assert failing(try_case(adapter, make_case(batch=2, **keys))) == {"grad_input", "grad_kernel"}


def test_an_accepted_request_whose_gradients_raise_has_not_passed():
    case = make_case(**ORDINARY, expect="rejected_or_correct")
    assert try_case(faulty("backward", refuse), case).verdict == "unsupported"


def test_a_method_with_the_wrong_arguments_is_no_refusal():
    with pytest.raises(TypeError, match="forward must take"):
        try_case(
            type("Short", (Reference,), {"forward": lambda self, x: x})(), make_case(**ORDINARY)
        )


class Validating(Reference):
    """Its static inference is meant to validate, and the option says which of the two refuses."""

    def _introduction(self):
        return {"validates_shapes": True}

    def forward(self, conv, x, w, b):
        if "forward" in self.options["refuses"]:
            raise ValueError("refused")
        return super().forward(conv, x, w, b)

    def output_shape(self, conv, x, w, b):
        if "static" in self.options["refuses"]:
            raise ValueError("refused")
        return super().forward(conv, x, w, b).shape


@pytest.mark.parametrize("refuses", [[], ["forward"], ["static"], ["forward", "static"]])
def test_static_inference_that_validates_must_refuse_just_what_execution_does(refuses):
    case = make_case(op="conv_transpose", input=[3, 4], kernel=2, stride=2, output_padding=2)
    failed = failing(try_case(Validating({"refuses": refuses}), case))
    assert failed == ({"shape"} if len(refuses) == 1 else set())


def test_the_default_data_shows_taps_that_are_summed_in_float16():
    class HalfSums(Reference):
        def y(self, conv, x, w, b):
            y = np.zeros((1, 1, *conv.output), np.float16)
            for tap in range(conv.kernel[0]):
                y[..., tap : tap + conv.input[0]] += x * w[..., tap]
            return y

    case = make_case(op="conv_transpose", input=[3000], kernel=3000, dtype="float16", wrt=[])
    assert "the sums stop at 2048" in try_case(HalfSums(), case).checks["output"].diagnosis
