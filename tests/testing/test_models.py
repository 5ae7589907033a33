"""`assert_model_conforms`, and `capture --check`."""

import copy
import random
import subprocess
import sys
from collections import OrderedDict

import pytest
from harness import needs

from conformance.testing import assert_conforms, assert_model_conforms, capture

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


class Detaches(nn.Conv2d):
    def forward(self, x):
        return super().forward(x.detach())


class OneChannel(nn.Conv2d):
    def forward(self, x):
        y = super().forward(x)
        y[:, 2] *= 1.01
        return y


class OneFilter(nn.Conv2d):
    def forward(self, x):
        w = self.weight.clone()
        w[2] = -w[2]
        return self._conv_forward(x, w, self.bias)


class Bare(nn.Module):
    """No subclass of a convolution."""

    def __init__(self, *sizes, padding):
        super().__init__()
        self.w = nn.Parameter(torch.randn(sizes[1], sizes[0], 3, 3))

    def forward(self, x):
        return F.conv2d(x, self.w.detach(), padding=1)


class Unfolded(nn.Conv2d):
    def forward(self, x):
        windows = F.unfold(x, 3, padding=1).flip(1)
        return (self.weight.flatten(1) @ windows).view(len(x), -1, *x.shape[2:]).roll(1, 3)


class InEval(nn.Conv2d):
    def forward(self, x):
        return self._conv_forward(x, self.weight, self.bias if self.training else None)


def network(kind=nn.Conv2d):
    block = nn.Sequential(kind(8, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout())
    stem = nn.Conv2d(3, 8, 3, stride=2, padding=1, padding_mode="reflect", bias=False)
    features = nn.Sequential(stem, block, nn.ConvTranspose2d(8, 4, 3, 2, 1, 1, groups=2))
    return nn.Sequential(OrderedDict(features=features))


def test_a_right_model_passes_and_stays_as_it_was(capsys):
    model, x = network().to(memory_format=torch.channels_last), torch.randn(2, 3, 12, 10)
    before = copy.deepcopy(model.state_dict()), torch.get_rng_state(), random.getstate()
    results = assert_model_conforms(model, x)
    assert [(r.backend, r.verdict) for r in results] == [
        (f"features.{n}", "pass") for n in ("0", "1.0", "2")
    ]
    assert [r.case["layout"] for r in results] == ["native", "channels_last", "channels_last"]
    assert all(torch.equal(before[0][key], value) for key, value in model.state_dict().items())
    assert torch.equal(before[1], torch.get_rng_state()) and before[2] == random.getstate()
    assert all(p.grad is None for p in model.parameters()) and not results.left_out
    assert "Sequential: compared 3 layers: 3 pass" in capsys.readouterr().err


def test_autocast_and_inference_mode_are_taken_from_the_caller():
    with torch.autocast("cpu", torch.bfloat16), torch.inference_mode():
        results = assert_model_conforms(network().eval(), torch.zeros(1, 3, 12, 10))
    assert {(r.case["autocast"], r.checks["grad_kernel"].verdict) for r in results} == {
        ("bfloat16", "pass")
    }


@pytest.mark.parametrize("kind", [Detaches, OneChannel, OneFilter, Bare, Unfolded, InEval])
def test_a_wrong_layer_is_named_by_its_path(kind):
    with pytest.raises(
        AssertionError, match=r"has 1 wrong convolution: features.1.0\n1. features.1.0: "
    ):
        assert_model_conforms(network(kind), torch.randn(2, 3, 12, 10))


def test_a_baseline_excuses_a_layer_by_its_path(tmp_path):
    model, x, file = network(Detaches), torch.randn(2, 3, 12, 10), tmp_path / "baseline"
    assert_model_conforms(model, x, baseline=file, write_baseline=True)
    assert " features.1.0 grad_input fail" in file.read_text()
    assert_model_conforms(model, x, baseline=file)
    with pytest.raises(AssertionError, match="remove: "):
        assert_model_conforms(network(), x, baseline=file)


class WithNorm(nn.Conv2d):
    def __init__(self):
        super().__init__(3, 3, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(3)

    def forward(self, x):
        return F.silu(self.norm(super().forward(x)))


class PadsItself(nn.Conv2d):
    def forward(self, x):
        return super().forward(F.pad(x, (0, 1, 2, 1), "replicate"))


class CutsTheEnd(nn.Conv2d):
    def forward(self, x):
        return super().forward(x)[..., :-2]


class Scaled(nn.Conv2d):
    def __init__(self):
        super().__init__(3, 3, 1)
        self.gain = nn.Parameter(torch.zeros(3, 1, 1, 1))

    def forward(self, x):
        return F.conv2d(x, self.weight * self.gain, self.bias * 2)


class Gated(nn.Conv2d):
    def forward(self, x):
        return super().forward(x) * x.sigmoid()


class Blur(nn.Module):
    def forward(self, x):
        return F.conv2d(x, torch.ones(3, 1, 2, 2), groups=3)


def test_layers_that_do_more_are_checked_or_listed_and_never_accused():
    normed = nn.utils.parametrizations.spectral_norm(nn.Conv2d(3, 3, 1))
    parts = [WithNorm(), PadsItself(3, 3, 3, 2), CutsTheEnd(3, 3, (1, 3), padding=(0, 2))]
    model = nn.Sequential(*parts, Scaled(), normed, Gated(3, 3, 1), Blur())
    results = assert_model_conforms(model, torch.randn(2, 3, 12, 10))
    assert [r.backend for r in results] == [*"012346"]
    assert {r.verdict for r in results} == {"pass"} and results[0].case["activation"] == "silu"
    assert all("grad_parameters" in result.checks for result in results[3:5])
    assert results.left_out == [
        "5: the layer's own code, as it does more than a convolution and an activation"
    ]


def test_bad_arguments():
    with pytest.raises(TypeError, match="an example of each input"):
        assert_model_conforms(network())
    with pytest.raises(ValueError, match="ran no convolution"):
        assert_model_conforms(nn.Linear(2, 2), torch.ones(2))


@needs("keras", "tensorflow")
def test_a_keras_model():
    import keras
    import numpy as np

    class Stops(keras.layers.Conv2D):
        def call(self, x):
            return super().call(keras.ops.stop_gradient(x))

    def model(kind):
        layers = [
            keras.layers.Conv2D(4, 3, activation="elu", name="stem"),
            keras.layers.BatchNormalization(),
        ]
        layers += [kind(4, 2, padding="same", activation="relu", name="middle")]
        return keras.Sequential(
            [keras.Input((9, 8, 3)), *layers, keras.layers.SeparableConv2D(2, 2)], name="net"
        )

    right, x = model(keras.layers.Conv2D), np.ones((2, 9, 8, 3), np.float32)
    before = right.get_weights()
    results = assert_model_conforms(right, x)
    assert [result.verdict for result in results] == ["pass"] * 4
    assert all(map(np.array_equal, before, right.get_weights()))
    assert right.get_layer("stem").activation is keras.activations.elu
    with pytest.raises(AssertionError, match=r"1 wrong convolution: (net/)?middle"):
        assert_model_conforms(model(Stops), x)


def test_the_command_checks_the_layers_of_a_script(tmp_path):
    (tmp_path / "train.py").write_text(
        "import sys, torch\n"
        "class Mine(torch.nn.Conv1d):\n"
        "    def forward(self, x):\n"
        "        return super().forward(x.detach() if sys.argv[1] == 'wrong' else x)\n"
        "model = torch.nn.Sequential(torch.nn.Conv1d(2, 2, 3), Mine(2, 2, 3))\n"
        "for size in 9, 12, 9:\n"
        "    model(torch.randn(4, 2, size)).sum().backward()\n"
    )
    for word, status, text in (
        ("right", 0, "2 layers: 4 pass"),
        ("wrong", 1, "1 wrong convolution: 1"),
    ):
        command = [sys.executable, "-m", "conformance", "capture", "--check", "train.py", word]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status and text in done.stdout + done.stderr, done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["train.py"]


def test_what_capture_returns_can_be_indexed():
    with capture() as seen:
        network()(torch.randn(1, 3, 8, 8))
    assert seen[0] is seen["features.0"] and seen[-1]["op"] == "conv_transpose"
    assert len(assert_conforms(F.conv2d, like=F.conv2d, cases=seen[1:2])) == 1


def test_a_summary_leads_with_what_was_compared_and_failures_show_at_once(capsys):
    class Plain(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w):
            ctx.save_for_backward(x, w)
            return F.conv1d(x, w)

        @staticmethod
        def backward(ctx, dy):
            x, w = ctx.saved_tensors
            return F.conv_transpose1d(dy, w), nn.grad.conv1d_weight(x, w.shape, dy)

    cases = {
        "kernel": 2,
        "checks": ["output", "grad_input", "forward_mode"],
        "matrix": {"input": [4, 5, 6]},
    }
    assert_conforms(lambda x, w: Plain.apply(x, w), like=F.conv1d, cases=cases)
    first, second = capsys.readouterr().err.splitlines()[:2]
    assert first.endswith(": 3 pass in part") and "compared output in 3, grad_input in 3" in second

    def cut_short(x, w):
        if x.shape[2] == 15:
            raise KeyboardInterrupt
        return F.conv1d(x, w.flip(2))

    with pytest.raises(KeyboardInterrupt):
        assert_conforms(
            cut_short, like=F.conv1d, cases={"kernel": 2, "matrix": {"input": list(range(4, 16))}}
        )
    told = capsys.readouterr().err
    assert "output fail in conv 1" in told and "repeat: assert_conforms(cut_short" in told
