"""Wrong kernels do not pass, and no case is left out in silence."""

import ctypes
import functools
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import jax
import numpy as np
import pytest
import tensorflow as tf
import torch
import torch.nn.functional as F
from conformance.backends.jax.adapter import JaxAdapter
from conformance.backends.torch.adapter import TorchAdapter
from harness import ORDINARY, failing, make_case, python, try_case, write_cases
from hidden_torch_faults import CustomOp, raw
from planted import ForwardOnly
from reference import Reference

from conformance.config import known_issues
from conformance.running import memory
from conformance.testing import assert_conforms, isolation, session

pytestmark = pytest.mark.filterwarnings("ignore:invalid value")
POINTWISE = {"in_channels": 8, "out_channels": 16, "input": [8, 8], "kernel": 1, "stride": 2}
OVERRUN = POINTWISE | {"in_channels": 16, "layout": "NHWC"}


def doubled(convolve):
    def subject(x, w, b, stride):
        if w.requires_grad:
            w.register_hook(lambda dw: 2 * dw)
        return convolve(x, w, b, stride)

    return subject


def by_hand(x, w, b, stride):
    return torch.einsum("nchw,oc->nohw", x[:, :, :: stride[0], :: stride[1]], w[:, :, 0, 0])


@pytest.fixture
def fatal(tmp_path, monkeypatch):
    """Makes up a known issue by which a framework crashes in the kernel gradient."""

    def plant(backend, package, when):
        rule = {"backend": backend, "when": when, "checks": ["grad_kernel"], "verdicts": ["crash"]}
        witness = {"backend": "jax", "case": {"input": 1, "kernel": 1}}
        keys = {"title": "t", "description": "d", "seen": [f"{package}==0"], "witness": witness}
        (tmp_path / "planted.yaml").write_text(json.dumps(keys | {"applies": [rule]}))
        record = known_issues.read_finding(tmp_path / "planted.yaml")
        for module in session, isolation:
            monkeypatch.setattr(module, "built_in_findings", lambda: [record])

    plant("torch", "torch", {"kernel": 1, "layout": "channels_last", "dtype": "float32"})
    return plant


@pytest.mark.parametrize(("convolve", "case"), [(F.conv2d, POINTWISE), (by_hand, OVERRUN)])
def test_a_case_runs_unless_the_subject_makes_the_fatal_call(convolve, case, fatal):
    with pytest.raises(AssertionError, match="scaled by 2"):
        assert_conforms(doubled(convolve), like=F.conv2d, cases=case)


def in_channels_last(x, w, b, stride):
    return F.conv2d(x.contiguous(memory_format=torch.channels_last), w, b, stride)


def wrong_in_a_child(convolve):
    """The verdict then tells where the kernel gradient was computed."""
    host = os.getpid()
    return lambda *given, stride: (convolve if os.getpid() == host else doubled(convolve))(
        *given, stride
    )


@pytest.mark.parametrize(("convolve", "layout"), [(F.conv2d, "NHWC"), (in_channels_last, "NCHW")])
def test_a_fatal_call_is_made_in_a_child_process(convolve, layout, fatal):
    with pytest.raises(AssertionError, match=r"(?s)1. grad_kernel fail .* scaled by 2"):
        assert_conforms(
            wrong_in_a_child(convolve), like=F.conv2d, cases=OVERRUN | {"layout": layout}
        )


def test_a_layer_with_a_fatal_call_gets_its_verdict(fatal):
    layer = torch.nn.Conv2d(16, 16, 1, stride=2, bias=False)
    (result,) = assert_conforms(layer, like=layer, cases=OVERRUN)
    assert result.checks["grad_kernel"].verdict == "pass"


def test_a_subject_that_makes_no_fatal_call_stays_in_this_process(fatal):
    assert_conforms(wrong_in_a_child(by_hand), like=F.conv2d, cases=OVERRUN)


@pytest.mark.parametrize(
    ("like", "backend", "seen"),
    [
        (F.conv2d, "torch", "torch"),
        (tf.nn.conv2d, "tensorflow*", "tensorflow"),
        (jax.lax.conv_general_dilated, "jax", "jaxlib"),
    ],
)
def test_a_fatal_call_that_no_child_can_make_fails_and_says_why(like, backend, seen, fatal):
    fatal(backend, seen, {"batch": 2, "kernel": [[3, 2]], "out_channels": 4})
    lock = threading.Lock()

    @functools.wraps(like)
    def subject(*arguments, **keywords):
        with lock:
            return like(*arguments, **keywords)

    subject.__qualname__ = "subject"
    said = r"(?s)fails 1 of 2 .*grad_kernel error.*crash or hang: planted.*cannot pickle"
    with pytest.raises(AssertionError, match=said):
        assert_conforms(subject, like=like, cases=ORDINARY | {"matrix": {"batch": [2, 3]}})


def test_the_slow_cases_of_ones_own_file_run(tmp_path):
    cases = {"name": "a", **ORDINARY}, {"name": "b", **ORDINARY, "stride": 2, "tags": ["slow"]}
    assert (
        len(assert_conforms(Reference(), cases=write_cases(tmp_path / "a.conv.yaml", *cases))) == 2
    )


def test_a_method_that_is_set_on_the_instance_is_used():
    class Late(ForwardOnly):
        def __init__(self):
            self.backward = lambda conv, x, w, b, dy: (0 * x, 0 * w, None)

    class LateOp(TorchAdapter):
        def __init__(self):
            super().__init__()
            self.convolve = lambda conv, x, w, b: -F.conv2d(x, w, b)

    assert failing(try_case(Late(), make_case(**ORDINARY))) == {"grad_input", "grad_kernel"}
    assert "output" in failing(try_case(LateOp(), make_case(**ORDINARY)))


@pytest.mark.parametrize(
    ("base", "name", "meant"),
    [
        *((ForwardOnly, n, "backward") for n in ("backwards", "Backward", "backprop", "bwd")),
        (ForwardOnly, "secondorder", "second_order"),
        (ForwardOnly, "expected_gradient", "expected_gradients"),
        (JaxAdapter, "convolution", "convolve"),
    ],
)
def test_a_near_miss_of_a_methods_name_is_an_error(base, name, meant):
    adapter = type("Mine", (base,), {name: lambda self, conv, x, w, b, dy=None: None})
    with pytest.raises(TypeError, match=f"has the method {name}; did you mean {meant}"):
        assert_conforms(adapter, cases=ORDINARY)


def test_a_helper_with_a_similar_name_is_no_error():
    class Mine(ForwardOnly):
        def forward_one(self, conv, x, w, b): ...

        def backward_input(self, conv, w, dy): ...

    assert assert_conforms(Mine, cases=ORDINARY)[0].verdict == "pass"


def test_running_out_of_memory_erases_no_failure(monkeypatch):
    class Mine(Reference):
        def y(self, *arguments):
            return -super().y(*arguments)

        def backward(self, *_):
            raise MemoryError

    monkeypatch.setattr(memory, "HEAVY", 1)
    with pytest.raises(AssertionError, match="output fail in 1 case"):
        assert_conforms(Mine, cases=ORDINARY | {"data": "separable"})


@pytest.mark.parametrize("autocast", [None, "bfloat16"])
def test_opt_in_forgives_only_what_autocast_causes(autocast):
    def broken(x, w, b):
        raise RuntimeError("planted")

    def float32_only(x, w, b):
        y = F.conv2d(x, w, b)
        assert y.dtype == x.dtype
        return y

    cases = [ORDINARY | {"autocast": autocast, "tags": "opt-in"}, ORDINARY | {"batch": 1}]
    with pytest.raises(AssertionError, match="fails 2 of 2"):
        assert_conforms(broken, like=F.conv2d, cases=cases)
    first = assert_conforms(float32_only, like=F.conv2d, cases=cases)[0]
    assert first.verdict == ("unsupported" if autocast else "pass")


@pytest.mark.parametrize("overruns", [False, True])
@pytest.mark.parametrize("make", ["zeros", "zeros_like", "ones", "full", "full_like"])
def test_filled_buffers_are_guarded_and_keep_their_values(make, overruns):
    def filled(library, values):
        shape = [values] if "like" in make else [values.shape]
        buffer = getattr(library, make)(*shape, *[5] * ("full" in make), dtype=values.dtype)
        buffer += values - {"z": 0, "o": 1, "f": 5}[make[0]]
        return buffer

    class InNumpy(Reference):
        def forward(self, *arguments):
            y = filled(np, super().forward(*arguments))
            if overruns:
                ctypes.c_float.from_address(y.ctypes.data + y.nbytes).value = 0
            return y

    class InTorch(CustomOp):
        def y(self, right, x, w):
            y = filled(torch, right(x, w))
            if overruns:
                raw(y, y.numel()).value = 0
            return y

    case = make_case(**ORDINARY, data="integers", magnitude={})
    for adapter in InNumpy(), InTorch():
        assert failing(try_case(adapter, case)) == ({"bounds"} if overruns else set())


def test_bounds_does_not_pass_where_no_guard_reaches():
    class Copies(JaxAdapter):
        _shares_guards = False

    assert "bounds" not in try_case(Copies(), make_case(**ORDINARY)).checks
    assert try_case(JaxAdapter(), make_case(**ORDINARY)).checks["bounds"].verdict == "pass"


@pytest.mark.parametrize("size", [[7, 6], [1100, 1000]], ids=["small", "large"])
def test_a_changed_input_fails_at_any_size(size):
    def scribbles(x, w, b):
        y = F.conv2d(x.clone(), w, b)
        x.data[-1, -1, -1, -1] *= 2
        return y

    case = {"input": size, "kernel": 2, "data": "separable", "wrt": []}
    with pytest.raises(AssertionError, match="changed the input"):
        assert_conforms(scribbles, like=F.conv2d, cases=case)


def test_a_changed_input_fails_in_tensorflow():
    def scribbles(x, w):
        y = tf.nn.conv2d(x, w, 1, "VALID")
        ctypes.c_float.from_address(np.from_dlpack(x).ctypes.data).value = 7
        return y

    with pytest.raises(AssertionError, match="changed the input"):
        assert_conforms(scribbles, like=tf.nn.conv2d, cases=ORDINARY | {"wrt": []})


@pytest.mark.parametrize("leave", [lambda: sys.exit(0), lambda: os._exit(0)])
def test_a_kernel_that_exits_fails(leave):
    with pytest.raises(AssertionError, match="tried to end the process"):
        assert_conforms(lambda x, w, b: leave(), like=F.conv2d, cases=ORDINARY)


def test_an_exit_from_c_does_not_end_a_script_well(tmp_path):
    script = (
        "import ctypes, sys; from conformance import Adapter\n"
        "from conformance.testing import assert_conforms\n"
        "class Mine(Adapter):\n"
        "    def forward(self, conv, x, w, b):\n"
        "        return ctypes.CDLL(None).exit(0) if sys.argv[1:] else x * w\n"
        "assert_conforms(Mine, cases={'input': 3, 'kernel': 1})"
    )
    assert python("-c", script, cwd=tmp_path).returncode == 0
    done = python("-c", script, "exit", cwd=tmp_path)
    assert (done.returncode, "called exit()" in done.stderr) == (1, True)


def test_numpy_and_torch_are_changed_only_for_the_call_and_its_threads():
    def allocate():
        return np.zeros(3).base is not None

    class Mine(Reference):
        def forward(self, *_):
            seen.append((allocate(), pool.submit(allocate).result()))
            with mock.patch.object(np, "zeros"):
                raise KeyboardInterrupt

    def state():
        return type(np), type(torch), np.zeros, dict(vars(torch.Tensor))

    seen, before = [], state()
    with ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt):
        pool.submit(allocate).result()
        assert_conforms(Mine, cases=ORDINARY)
    assert (seen, state()) == ([(True, False)], before)
