"""Layers that derive their kernel, and layers that pad by themselves."""

import copy
import math
import subprocess
import sys

import pytest
from harness import needs

from conformance.testing import assert_conforms

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

LIKE = nn.Conv2d(3, 8, 3)
CHECKS = ["output", "grad_input", "grad_kernel", "grad_bias", "reuse"]
SIZES = {"in_channels": 3, "out_channels": 8, "kernel": 3, "bias": True, "checks": CHECKS}
FEW = [SIZES | {"batch": 2, "input": [7, 6]}, SIZES | {"input": [4, 9], "layout": "channels_last"}]
WRAPPERS = {
    "weight_norm": nn.utils.parametrizations.weight_norm,
    "spectral_norm": nn.utils.parametrizations.spectral_norm,
    "old weight_norm": nn.utils.weight_norm,
    "old spectral_norm": nn.utils.spectral_norm,
}


def verdicts(results):
    return {(name, check.verdict) for result in results for name, check in result.checks.items()}


def passes(*names):
    return {(name, "pass") for name in ("output", "grad_input", "reuse", "bounds", *names)}


class LowRank(nn.Module):
    def __init__(self):
        super().__init__()
        self.base = nn.Conv2d(3, 8, 3).requires_grad_(False)
        self.down, self.up = nn.Conv2d(3, 2, 3, bias=False), nn.Conv2d(2, 8, 1, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x):
        return self.base(x) + self.up(self.down(x))

    def merged(self):
        return self.base.weight + torch.einsum(
            "or,rihw->oihw", self.up.weight[..., 0, 0], self.down.weight
        )


class Standardised(nn.Conv2d):
    def standardised(self):
        variance, mean = torch.var_mean(self.weight, (1, 2, 3), correction=0, keepdim=True)
        return (self.weight - mean) / (variance + 1e-5).sqrt()

    def forward(self, x):
        return self._conv_forward(x, self.standardised(), self.bias)


def quantised():
    qconfig = torch.ao.quantization.get_default_qat_qconfig("x86")
    return torch.ao.nn.qat.Conv2d(3, 8, 3, qconfig=qconfig)


DERIVED = {
    **{name: (lambda wrap=wrap: wrap(nn.Conv2d(3, 8, 3)), None) for name, wrap in WRAPPERS.items()},
    "low rank": (LowRank, LowRank.merged),
    "standardised": (lambda: Standardised(3, 8, 3), Standardised.standardised),
    "quantised": (quantised, lambda m: m.weight_fake_quant(m.weight)),
}


@pytest.mark.parametrize("name", DERIVED)
def test_a_derived_kernel_passes_and_a_wrong_gradient_of_any_parameter_fails(name):
    build, kernel = DERIVED[name]
    layer = build()
    before, state = copy.deepcopy(layer.state_dict()), torch.get_rng_state()
    results = assert_conforms(layer, like=LIKE, kernel=kernel, cases=FEW)
    assert verdicts(results) == passes("grad_parameters")
    assert all(torch.equal(before[key], value) for key, value in layer.state_dict().items())
    assert torch.equal(state, torch.get_rng_state())
    for key in (key for key, parameter in layer.named_parameters() if parameter.requires_grad):
        wrong = build()
        wrong.get_parameter(key).register_hook(lambda gradient: 1.02 * gradient)
        with pytest.raises(AssertionError, match=rf"the gradient of {key} is 1.02 times"):
            assert_conforms(wrong, like=LIKE, kernel=kernel, cases=FEW[0])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("low rank", r"down.weight, up.weight\. Say how .*kernel=lambda"),
        ("standardised", "another kernel than the one it holds.*kernel=lambda"),
        ("quantised", "another kernel than the one it holds.*kernel=lambda"),
    ],
)
def test_without_its_function_a_layer_is_told_what_to_add(name, words):
    with pytest.raises(ValueError, match=words):
        assert_conforms(DERIVED[name][0](), like=LIKE)


def test_a_function_must_use_every_trainable_parameter_and_give_the_right_shape():
    with pytest.raises(ValueError, match=r"their gradients: down.weight, up.weight. Let kernel="):
        assert_conforms(LowRank(), like=LIKE, kernel=lambda m: m.base.weight, cases=FEW)
    with pytest.raises(ValueError, match=r"kernel= gave the shape \[2, 3, 3, 3\]"):
        assert_conforms(LowRank(), like=LIKE, kernel=lambda m: m.down.weight, cases=FEW)
    with pytest.raises(ValueError, match="kernel= gave no tensor: AttributeError"):
        assert_conforms(LowRank(), like=LIKE, kernel=lambda m: m.weight, cases=FEW)
    with pytest.raises(TypeError, match="go with a layer"):
        assert_conforms(F.conv2d, like=F.conv2d, kernel=lambda m: m.weight)


@pytest.mark.parametrize("kind", ["one channel", "one shape"])
def test_another_kernel_in_a_few_places_is_a_fault(kind):
    class Wrong(nn.Conv2d):
        def forward(self, x):
            w = self.weight.clone()
            if kind == "one channel":
                w[5] *= 2
            return F.conv2d(
                x, w.flip(3) if x.shape[2:] == (7, 6) and kind == "one shape" else w, self.bias
            )

    with pytest.raises(AssertionError, match="output"):
        assert_conforms(Wrong(3, 8, 3), like=LIKE, cases=FEW)


class Cubed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, w, power):
        ctx.save_for_backward(w)
        ctx.power = power
        return w**3

    @staticmethod
    def backward(ctx, dw):
        return ctx.power * ctx.saved_tensors[0] ** 2 * dw, None


class Rounded(torch.autograd.Function):
    @staticmethod
    def forward(ctx, w, steps):
        return (w * steps).round() / steps

    @staticmethod
    def backward(ctx, dw):
        return dw, None


def parametrised(function):
    class Parametrisation(nn.Module):
        def forward(self, w):
            return function(w)

    return nn.utils.parametrize.register_parametrization(
        nn.Conv2d(3, 8, 3), "weight", Parametrisation()
    )


def test_the_derivations_own_backward_pass_is_checked_unless_it_is_a_convention():
    right = [
        lambda w: Cubed.apply(w, 3),
        lambda w: Rounded.apply(w, 8),
        lambda w: Rounded.apply(w, 512),
    ]
    for function in right:
        assert verdicts(assert_conforms(parametrised(function), like=LIKE, cases=FEW)) == passes(
            "grad_parameters"
        )
    for function in lambda w: Cubed.apply(w, 2), lambda w: w * w.detach():
        with pytest.raises(AssertionError, match="derivation of the kernel has a wrong gradient"):
            assert_conforms(parametrised(function), like=LIKE, cases=FEW)
    assert_conforms(
        parametrised(lambda w: w * w.detach()), like=LIKE, cases=FEW, kernel=lambda m: m.weight
    )


def test_a_class_a_derived_bias_and_a_cache_that_misses_an_update():
    def normed(*arguments, **keywords):
        return WRAPPERS["weight_norm"](nn.Conv2d(*arguments, **keywords))

    varied = FEW[0] | {
        "in_channels": 4,
        "matrix": {"groups": [1, 2], "dtype": ["float64", "float16"]},
    }
    assert verdicts(assert_conforms(normed, like=nn.Conv2d, cases=varied)) == passes(
        "grad_parameters"
    )

    folded = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8))
    folded[1].running_var.uniform_(0.5, 2)

    def scale(m):
        return m[1].weight / (m[1].running_var + m[1].eps).sqrt()

    results = assert_conforms(
        folded,
        like=LIKE,
        kernel=lambda m: m[0].weight * scale(m)[:, None, None, None],
        bias=lambda m: (m[0].bias - m[1].running_mean) * scale(m) + m[1].bias,
        forward_only=True,
        cases=FEW,
    )
    assert {result.verdict for result in results} == {"pass"}

    class Stale(Standardised):
        packed = None

        def forward(self, x):
            if self.packed is None:
                self.packed = self.standardised().detach()
            w = self.standardised() if self.training else self.packed
            return F.conv2d(x, w, self.bias)

    with pytest.raises(AssertionError, match="reuse"):
        assert_conforms(Stale(3, 8, 3), like=LIKE, kernel=Stale.standardised, cases=FEW)


def test_a_derived_layer_runs_in_a_worker(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import torch\n"
        "class Halved(torch.nn.Conv2d):\n"
        "    def forward(self, x):\n"
        "        return self._conv_forward(x, kernel(self), self.bias)\n"
        "def kernel(layer):\n"
        "    return layer.weight / 2\n"
    )
    entry = "{function: 'mine.py:Halved', like: nn.Conv2d, kernel: 'mine.py:kernel'}"
    (tmp_path / "conformance.yaml").write_text(f"backends: {{mine: {entry}}}")
    (tmp_path / "a.conv.yaml").write_text(
        "cases: [{name: a, input: [5, 4], kernel: 2, bias: true}]"
    )
    command = [sys.executable, "-m", "conformance", "run", "a.conv.yaml", "--backend", "mine"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "grad_parameters in 1" in done.stdout, done.stdout + done.stderr


class Causal(nn.Conv1d):
    """It pads as Keras does, or so that each window ends with a whole frame, as codecs do."""

    in_frames = False

    def forward(self, x):
        reach, (stride,) = self.dilation[0] * (self.kernel_size[0] - 1) + 1, self.stride
        ends = (reach - stride, -x.shape[2] % stride) if self.in_frames else (reach - 1, 0)
        return super().forward(F.pad(x, ends))


class Framed(Causal):
    in_frames = True


class Same(nn.Conv2d):
    def forward(self, x):
        for axis, (k, s, d) in enumerate(
            zip(self.kernel_size, self.stride, self.dilation, strict=True)
        ):
            size = x.shape[2 + axis]
            total = max((math.ceil(size / s) - 1) * s + d * (k - 1) + 1 - size, 0)
            x = F.pad(x, [0, 0] * (1 - axis) + [total // 2, total - total // 2])
        return super().forward(x)


@pytest.mark.parametrize(
    ("kind", "padding"),
    [pytest.param(Causal, "causal", marks=pytest.mark.slow), (Framed, "causal_frames")],
)
def test_a_causal_layer_is_held_to_the_padding_that_it_follows(kind, padding):
    scope = {"padding": "causal", "batch": {"max": 3}, "input": {"max": 40}}
    like = nn.Conv1d(2, 3, 4, stride=2)
    results = assert_conforms(kind(2, 3, 4, stride=2), like=like, scope=scope, quick=True)
    assert {result.case["padding"] for result in results} == {padding} and len(results) > 100
    with pytest.raises(AssertionError):
        wrong = nn.Conv1d(2, 3, 4, stride=2, padding=2)
        assert_conforms(
            wrong,
            like=like,
            scope=scope,
            cases={
                "in_channels": 2,
                "out_channels": 3,
                "input": 9,
                "kernel": 4,
                "stride": 2,
                "bias": True,
                "padding": "causal",
            },
        )


def test_a_class_that_pads_by_itself_gets_every_stride():
    cases = {"input": [7, 6], "kernel": 3, "padding": "same", "matrix": {"stride": [1, 2, 3]}}
    for kind in Same, nn.Conv2d:
        results = assert_conforms(kind, like=nn.Conv2d, scope={"padding": "same"}, cases=cases)
        assert [r.verdict == "pass" for r in results] == [True, kind is Same, kind is Same]


@needs("keras", "tensorflow")
def test_a_keras_layer_with_a_low_rank_update():
    import keras

    layer = keras.layers.Conv2D(8, 3)
    layer.build((None, 7, 6, 3))
    layer.enable_lora(2)
    cases = FEW[1]
    with pytest.raises(ValueError, match=r"lora_kernel_a.*kernel=lambda"):
        assert_conforms(layer, like=layer, cases=cases)
    results = assert_conforms(layer, like=layer, kernel=lambda m: m.kernel, cases=cases)
    assert {result.checks["grad_parameters"].verdict for result in results} == {"pass"}

    class Cut(keras.layers.Conv2D):
        def convolution_op(self, x, kernel):
            return super().convolution_op(x, keras.ops.stop_gradient(2 * kernel))

    with pytest.raises(AssertionError, match="kernel gets no gradient"):
        assert_conforms(Cut, like=keras.layers.Conv2D, kernel=lambda m: 2 * m.kernel, cases=cases)
