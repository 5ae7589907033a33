"""Layers, and kernels that compute gradients alone."""

import copy

import pytest
from harness import ORDINARY, needs
from reference import Reference

from conformance import Adapter
from conformance.testing import assert_conforms

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
SMALL = ORDINARY | {"bias": True}
FURTHER = SMALL | {"checks": ["output", "per_sample", "ensemble", "forward_mode", "second_order"]}
VARIED = SMALL | {
    "in_channels": 4,
    "matrix": {
        "with": [{"stride": 2}, {"groups": 2, "bias": False}, {"padding": 1, "dilation": 2}],
        "dtype": ["float32", "float64"],
    },
}


def all_pass(results):
    return {c.verdict for r in results for c in r.checks.values()} == {"pass"}


class Wrapped(nn.Module):
    def __init__(self, *arguments, **keywords):
        super().__init__()
        self.inner = nn.Sequential(nn.Conv2d(*arguments, **keywords))
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        return self.inner(x)


class ForgetsDilation(nn.Conv2d):
    def forward(self, x):
        return F.conv2d(x, self.weight, self.bias, self.stride, self.padding, 1, self.groups)


def test_a_class_is_built_for_each_case_and_outside_vmap():
    state = torch.get_rng_state()
    reflect = SMALL | {"padding": 1, "padding_mode": "reflect"}
    assert all_pass(assert_conforms(Wrapped, like=nn.Conv2d, cases=[VARIED, FURTHER, reflect]))
    assert torch.equal(state, torch.get_rng_state())
    transposed = VARIED | {"op": "conv_transpose"}
    assert all_pass(assert_conforms(nn.ConvTranspose2d, like=nn.ConvTranspose2d, cases=transposed))
    with pytest.raises(AssertionError, match="ForgetsDilation fails 2 of 6"):
        assert_conforms(ForgetsDilation, like=nn.Conv2d, cases=VARIED)


def test_an_instance_gets_its_own_geometry_and_is_left_as_it_was():
    layer = Wrapped(3, 8, 3, stride=2, padding=(1, 0))
    before, parameters = copy.deepcopy(layer.state_dict()), list(layer.parameters())
    results = assert_conforms(layer, like=nn.Conv2d(3, 8, 3, stride=2, padding=(1, 0)), quick=True)
    assert sum(result.verdict == "pass" for result in results) >= 140
    assert {(r.case["out_channels"], *r.case["stride"]) for r in results} == {(8, 2, 2)}
    assert len({(r.case["batch"], *r.case["input"]) for r in results}) > 100
    assert all(torch.equal(before[name], value) for name, value in layer.state_dict().items())
    assert all(
        a is b and a.grad is None for a, b in zip(parameters, layer.parameters(), strict=True)
    )


def test_further_parameters_are_an_error_that_lists_them():
    layer = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8))
    with pytest.raises(ValueError, match=r": 0.bias, 1.weight, 1.bias. Say how .*kernel="):
        assert_conforms(layer, like="nn.Conv2d(3, 8, 3)")


class ModelNew(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.conv, self.function = nn.Conv2d(3, 16, 3), function

    def forward(self, x):
        return self.function(self.conv(x)).detach()


@pytest.mark.parametrize("batch", [2, 1100])
@pytest.mark.slow
def test_an_inference_kernel_for_one_shape(batch):
    def check(function):
        scope = {"batch": batch, "input": 8 if batch == 2 else 128, "layout": "native"}
        like = nn.Conv2d(3, 16, 3)
        return assert_conforms(
            ModelNew(function), like=like, scope=scope, activation="gelu", forward_only=True
        )

    results = check(F.gelu)
    assert all_pass(results)
    assert {("separable" in result.case["data"]) for result in results} == {batch > 2}
    with pytest.raises(AssertionError):
        check(lambda z: F.gelu(z, approximate="tanh"))


def test_a_cut_graph_is_called_that_and_random_weights_are_not_accused_under_vmap():
    def through_a_new_layer(x, w, b):
        layer = nn.Conv2d(w.shape[1], len(w), w.shape[2:])
        layer.weight, layer.bias = nn.Parameter(w), nn.Parameter(b)
        return layer(x)

    with pytest.raises(AssertionError, match=r"the graph is cut: .* back to the kernel"):
        assert_conforms(through_a_new_layer, like=F.conv2d, cases=SMALL)
    with pytest.raises(AssertionError, match=r"the graph is cut: .* back to the input"):
        assert_conforms(lambda x, w, b: F.conv2d(x, w, b).detach(), like=F.conv2d, cases=SMALL)
    mapped = SMALL | {"checks": ["output", "per_sample"]}
    (result,) = assert_conforms(through_a_new_layer, like=F.conv2d, cases=mapped)
    assert result.checks["per_sample"].verdict == "unsupported"


@pytest.mark.parametrize(
    ("like", "checked"),
    [
        (nn.grad.conv2d_weight, {"grad_kernel"}),
        (nn.grad.conv2d_input, {"grad_input"}),
        (torch.ops.aten.convolution_backward, {"grad_input", "grad_kernel", "grad_bias"}),
    ],
)
def test_a_part_gets_every_case_and_is_asked_only_for_what_it_gives(like, checked):
    results = assert_conforms(like, like=like, cases=[VARIED, SMALL | {"wrt": []}])
    assert all_pass(results) and len(results) == 7
    assert {name for result in results for name in result.checks} == checked | {"bounds"}

    def flipped(*arguments, **keywords):
        found = like(*arguments, **keywords)
        return found.flip(-1) if torch.is_tensor(found) else (found[0], found[1].flip(-1), found[2])

    with pytest.raises(AssertionError, match="flipped along W"):
        assert_conforms(flipped, like=like, cases=SMALL)


def test_an_adapter_may_have_one_gradient_and_no_forward_pass():
    class WeightGradient(Adapter):
        gradients = ("kernel",)

        def backward(self, conv, x, w, b, dy):
            assert conv.wrt == ("kernel",)
            return Reference().backward(conv, x, w, b, dy)

    results = assert_conforms(WeightGradient(), cases=[VARIED, SMALL | {"wrt": "input"}])
    assert [result.checks["grad_kernel"].verdict for result in results] == ["pass"] * 7


@needs("keras", "tensorflow")
def test_a_keras_layer_as_a_class_and_built():
    import keras

    class Plain(keras.layers.Layer):
        def __init__(self, filters, kernel_size, **keywords):
            super().__init__(**keywords)
            self.inner = keras.layers.Conv2D(filters, kernel_size, dtype=self.dtype_policy)

        def call(self, x):
            return self.inner(x)

    class Shifts(keras.layers.Conv2D):
        def convolution_op(self, x, kernel):
            return keras.ops.roll(super().convolution_op(x, kernel), 1, 1)

    cases = [SMALL, SMALL | {"bias": False, "dtype": "float64"}, SMALL | {"stride": 2}]
    results = assert_conforms(Plain, like=keras.layers.Conv2D, cases=cases)
    assert all_pass(results) and len(results) == 2
    with pytest.raises(AssertionError, match="Shifts fails 3 of 3"):
        assert_conforms(Shifts, like=keras.layers.Conv2D, cases=cases)
    built = keras.layers.Conv2D(4, (3, 2), activation="relu")
    built.build((None, 7, 6, 3))
    results = assert_conforms(built, like=built, cases=cases, activation="relu")
    assert all_pass(results) and len(results) == 1
