"""Layers and models that other people wrote. `tox -e layers` installs their packages."""

import contextlib
import functools
import importlib

import pytest
from harness import needs

from conformance.testing import assert_conforms, assert_model_conforms

torch = pytest.importorskip("torch")
nn = torch.nn
pytestmark = [pytest.mark.layers, pytest.mark.filterwarnings("ignore")]
LIKE = nn.Conv2d(3, 8, 3, padding=1)
ONE = {"batch": 2, "in_channels": 3, "out_channels": 8, "input": [7, 6], "kernel": 3}
ONE |= {"padding": 1, "bias": True}


@functools.cache
def imported(name):
    """Beside a CPU build of PyTorch, PyPI's torchvision cannot load the ops that it then names."""
    if "+cpu" in torch.__version__:
        for op in "nms", "qnms":
            with contextlib.suppress(RuntimeError):
                torch.library.define(
                    f"torchvision::{op}", "(Tensor a, Tensor b, float c) -> Tensor"
                )
    return importlib.import_module(name)


def compared(results, check):
    return sum(r.checks[check].verdict == "pass" for r in results if check in r.checks)


def lora():
    peft = imported("peft")
    config = peft.LoraConfig(r=2, target_modules=["0"])
    return peft.inject_adapter_in_model(config, nn.Sequential(nn.Conv2d(3, 8, 3, padding=1)))[0]


def standardised(layer):
    variance, mean = torch.var_mean(layer.weight, (1, 2, 3), correction=0, keepdim=True)
    return (layer.weight - mean) / (variance + layer.eps).sqrt()


def quantised():
    qconfig = torch.ao.quantization.get_default_qat_qconfig("x86")
    return torch.ao.nn.qat.Conv2d(3, 8, 3, padding=1, qconfig=qconfig)


DERIVED = {
    "lora": (lora, lambda m: m.base_layer.weight + m.get_delta_weight("default")),
    "StdConv2d": (lambda: imported("timm.layers").StdConv2d(3, 8, 3, bias=True), standardised),
    "qat": (quantised, lambda m: m.weight_fake_quant(m.weight)),
}


@pytest.mark.parametrize("name", DERIVED)
def test_a_derived_kernel(name):
    build, kernel = DERIVED[name]
    results = assert_conforms(build(), like=LIKE, kernel=kernel)
    assert compared(results, "grad_parameters") > 100
    with pytest.raises(ValueError, match="kernel=lambda"):
        assert_conforms(build(), like=LIKE)
    for key in (key for key, p in build().named_parameters() if p.requires_grad):
        wrong = build()
        wrong.get_parameter(key).register_hook(torch.neg)
        with pytest.raises(AssertionError, match=f"the gradient of {key} is -1 times"):
            assert_conforms(wrong, like=LIKE, kernel=kernel, cases=ONE)


@pytest.mark.parametrize("name", ["weight_norm", "spectral_norm"])
@pytest.mark.parametrize("module", [nn.utils, nn.utils.parametrizations])
def test_the_norms_of_pytorch_on_all_default_cases(module, name):
    results = assert_conforms(getattr(module, name)(nn.Conv2d(3, 8, 3, padding=1)), like=LIKE)
    assert compared(results, "grad_parameters") > 100


def test_opacus_is_right_in_channels_first_with_zeros_and_has_two_faults():
    def private(*arguments, **keywords):
        return imported("opacus").GradSampleModule(nn.Conv2d(*arguments, **keywords))

    dense = {"dtype": "float32", "autocast": "none", "memory": "contiguous"}
    # PyTorch has a fault of its own on one sample under a backward hook.
    dense |= {"batch": {"min": 2}}
    right = dense | {"layout": {"not": "channels_last"}, "padding_mode": "zeros"}
    for subject, like in (private, nn.Conv2d), (private(3, 8, 3, padding=1), LIKE):
        results = assert_conforms(subject, like=like, scope=right, quick=True)
        assert compared(results, "per_sample") > 100
    with pytest.raises(AssertionError) as failure:
        assert_conforms(private, like=nn.Conv2d, scope=dense, quick=True)
    text = str(failure.value)
    assert "in 2 groups" in text and "padding_mode is ignored" in text, text
    assert "channels last" in text, text


@pytest.mark.parametrize("stride", [1, 2, 4, 5, 8])
def test_the_causal_layers_of_a_codec(stride):
    from transformers import EncodecConfig
    from transformers.models.encodec.modeling_encodec import EncodecConv1d

    layer = EncodecConv1d(EncodecConfig(), 4, 6, 2 * stride + (stride == 1), stride)
    like = nn.Conv1d(4, 6, 2 * stride + (stride == 1), stride, padding_mode="reflect")
    results = assert_conforms(layer, like=like, scope={"padding": "causal"}, quick=True)
    assert compared(results, "grad_parameters") > 100


def test_timm_pads_by_same_at_every_stride():
    kind, scope = imported("timm.layers").Conv2dSame, {"padding": "same", "dtype": "float32"}
    results = assert_conforms(kind(3, 8, 3, 2), like=nn.Conv2d(3, 8, 3, 2), scope=scope, quick=True)
    assert compared(results, "grad_kernel") > 100
    scope |= {
        "autocast": "none",
        "layout": "native",
        "memory": "contiguous",
        "kernel_layout": "native",
    }
    results = assert_conforms(kind, like=nn.Conv2d, scope=scope, quick=True)
    assert {max(r.case["stride"]) for r in results if r.verdict == "pass"} >= {1, 2, 3, 4}


@pytest.mark.parametrize("autocast", [False, True])
def test_mobilenet_v3(autocast):
    model = imported("timm").create_model("mobilenetv3_large_100")
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        results = assert_model_conforms(model, torch.randn(2, 3, 224, 224))
    layers = sum(isinstance(module, nn.Conv2d) for module in model.modules())
    assert compared(results, "grad_kernel") == layers and not results.left_out


@pytest.mark.parametrize("name", ["tf_efficientnet_b0", "resnetv2_50x1_bit"])
def test_models_whose_layers_pad_or_standardise(name):
    model = imported("timm").create_model(name)
    assert not assert_model_conforms(model, torch.randn(1, 3, 64, 64)).left_out


@needs("keras", "tensorflow")
@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
def test_a_keras_application(policy, request):
    import keras
    import numpy as np

    request.addfinalizer(lambda: keras.config.set_dtype_policy("float32"))
    keras.config.set_dtype_policy(policy)
    model = keras.applications.MobileNetV3Small(weights=None, input_shape=(224, 224, 3))
    results = assert_model_conforms(model, np.ones((1, 224, 224, 3), np.float32))
    assert compared(results, "output") == sum("Conv" in type(x).__name__ for x in model.layers)


JAX_LAYERS = [
    *(f"flax.{api}.Conv{op}" for api in ("linen", "nnx") for op in ("", "Transpose")),
    *(f"equinox.nn.Conv{op}" for op in ("", "Transpose", "2d", "Transpose2d")),
]


def jax_class(name):
    package, _, own = name.rpartition(".")
    return getattr(importlib.import_module(package), own)


def built(name, kind):
    import jax
    from flax import nnx

    if "linen" in name:
        return kind(4, (3, 2), (2, 1), padding="VALID")
    if "nnx" in name:
        return kind(2, 4, (3, 2), (2, 1), padding=((1, 2), (0, 1)), rngs=nnx.Rngs(0))
    sizes = [2] * (not name.endswith("d")) + [2, 4, (3, 2), (2, 1)]
    return kind(*sizes, padding=((1, 2), (0, 1)), groups=2, key=jax.random.key(0))


@pytest.mark.parametrize("name", JAX_LAYERS[:6])
def test_the_classes_of_flax_and_equinox(name):
    kind = jax_class(name)
    # XLA has faults of its own where the padding crops.
    scope = {"dtype": ["float32", "float64"], "padding": {"min": 0}, "overhang_before": {"max": 0}}
    assert compared(assert_conforms(kind, like=kind, scope=scope, quick=True), "grad_kernel") > 100


@pytest.mark.parametrize("name", JAX_LAYERS)
def test_their_built_layers_and_planted_faults(name):
    import jax

    kind = jax_class(name)

    class Stops(kind):
        def __call__(self, x):
            return kind.__call__(self, jax.lax.stop_gradient(x))

    class Rolls(kind):
        def __call__(self, x):
            return jax.numpy.roll(kind.__call__(self, x), 1, -2)

    case = {"op": "conv_transpose" if "Transpose" in name else "conv", "batch": 2, "bias": True}
    case |= {
        "in_channels": 2,
        "out_channels": 4,
        "input": [7, 6],
        "kernel": [3, 2],
        "stride": [2, 1],
    }
    case |= {"groups": 2} if "equinox" in name else {}
    if "linen" not in name:
        flipped = "Transpose" in name and "nnx" in name
        case["padding"] = [[1, 0], [1, 0]] if flipped else [[1, 2], [0, 1]]
    layer = built(name, kind)
    assert compared(assert_conforms(layer, like=layer, cases=case), "grad_kernel") == 1
    for wrong, check in (Stops, "grad_input"), (Rolls, "output"):
        for subject, like in (wrong, kind), (built(name, wrong), layer):
            with pytest.raises(AssertionError, match=check):
                assert_conforms(subject, like=like, cases=case)


def test_a_flax_layer_with_a_mask_and_one_in_bfloat16():
    import jax.numpy as jnp
    from flax import nnx

    mask = jnp.ones((3, 3, 3, 8)).at[2].set(0)
    layer, case = nnx.Conv(3, 8, (3, 3), mask=mask, rngs=nnx.Rngs(0)), ONE | {"padding": "same"}
    with pytest.raises(ValueError, match="kernel=lambda"):
        assert_conforms(layer, like=layer, cases=case)
    results = assert_conforms(layer, like=layer, cases=case, kernel=lambda m: m.kernel[...] * mask)
    assert compared(results, "grad_parameters") == 1
    layer = nnx.Conv(3, 8, (3, 3), dtype=jnp.bfloat16, rngs=nnx.Rngs(0))
    results = assert_conforms(layer, like=layer, cases=case | {"autocast": "bfloat16"})
    assert compared(results, "grad_kernel") == 1
