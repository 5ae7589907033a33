"""`capture` states what a program calls, and each stated case computes what the call did."""

import threading

import jax
import jax.numpy as jnp
import keras
import numpy as np
import pytest
import tensorflow as tf
import torch
import torch.nn.functional as F
from harness import cli, python
from torch import nn

from conformance.generation.bundled import load
from conformance.spec.files.loader import load_mapping
from conformance.testing import assert_conforms, capture

pytestmark = pytest.mark.filterwarnings("ignore:Using padding", "ignore::DeprecationWarning")


def by_name(seen):
    return {keys["name"]: load_mapping(keys, 1)[0] for keys in seen.cases}


def test_pytorch_modules_and_functions():
    model = nn.Sequential(
        nn.Conv2d(3, 4, (3, 2), padding=(2, 1), padding_mode="reflect"),
        nn.Sequential(nn.Conv2d(4, 4, 3, padding="same", groups=4, bias=False)),
        nn.Conv2d(4, 4, 3, padding="same", groups=4, bias=False),
        nn.ConvTranspose2d(4, 6, 3, stride=2, padding=1, output_padding=1, groups=2),
    ).to(memory_format=torch.channels_last)

    def smooth(x):
        return F.conv1d(x, weight=torch.ones(2, 3, 2).double(), dilation=2)

    with capture() as seen:
        y = model(torch.ones(2, 3, 7, 6).contiguous(memory_format=torch.channels_last))
        y.sum().backward()
        smooth(torch.ones(3, 9).double())
        F.conv3d(*[torch.ones(1, 1, 2, 2, 2, dtype=torch.complex64)] * 2)
    F.conv1d(torch.ones(1, 1, 5), torch.ones(1, 1, 1))
    cases = by_name(seen)
    assert list(cases) == ["0", "1.0", "3", "smooth"]
    first, last, plain = cases["0"].conv, cases["3"], cases["smooth"].conv
    assert (first.input, first.padding_mode, first.padding) == ((7, 6), "reflect", ((2, 2), (1, 1)))
    assert (last.shape("output"), last.conv.layout) == (y.shape, "channels_last")
    assert (plain.batch, plain.dtype, plain.dilation) == (1, "float64", (2,))
    assert ["complex64" in line for line in seen.left_out] == [True]
    assert len(assert_conforms(F.conv2d, like=F.conv2d, cases=seen)) == 1


def test_a_batch_beyond_the_limit_is_cut_and_says_so():
    with capture() as seen:
        F.conv2d(
            torch.ones(4096, 3, 224, 224, device="meta"), torch.ones(8, 3, 3, 3, device="meta")
        )
    assert (seen.cases[0]["batch"], seen.cases[0]["description"]) == (256, "The batch was 4096.")


def test_jax_under_jit_and_grad():
    def stem(x, w):
        return jax.lax.conv_general_dilated(
            x, w, (2, 2), "SAME", None, None, ("NHWC", "HWIO", "NHWC")
        )

    def up(x):
        return jax.lax.conv_transpose(x, jnp.ones((3, 2, 4, 5)), (2, 3), "VALID")

    x, w = jnp.ones((2, 8, 7, 3)), jnp.ones((3, 3, 3, 4))
    step = jax.jit(jax.grad(lambda w: up(stem(x, w)).sum()))
    step(w)
    with capture() as seen:
        step(w)
    cases = by_name(seen)
    assert list(cases) == ["stem", "up"]
    assert (cases["stem"].conv.padding_name, cases["stem"].conv.kernel_layout) == ("same", "HWIO")
    assert cases["up"].conv.transposed
    assert cases["up"].conv.output == up(stem(x, w)).shape[1:3]


def test_keras_layers():
    layers = [
        keras.layers.Conv1D(
            4, 3, padding="causal", dilation_rate=2, activation="silu", name="causal"
        ),
        keras.layers.DepthwiseConv1D(3, depth_multiplier=2, use_bias=False, name="depthwise"),
        keras.layers.Conv1DTranspose(3, 2, strides=3, name="up"),
        keras.layers.Conv1DTranspose(2, 3, strides=2, padding="same", output_padding=0, name="odd"),
        keras.layers.SeparableConv1D(5, 3, strides=2, padding="same", name="separable"),
    ]
    with capture() as seen:
        x, sizes = np.ones((2, 9, 3), "float32"), []
        for layer in layers:
            x = layer(x)
            sizes.append(x.shape[1])
    cases = by_name(seen)
    assert list(cases)[3:] == ["odd", "separable.depthwise", "separable.pointwise"]
    assert [case.conv.output[0] for case in cases.values()] == [*sizes, sizes[-1]]
    assert [case.bias for case in cases.values()] == [True, False, True, True, False, True]
    assert (cases["causal"].conv.input, cases["depthwise"].conv.groups) == ((9,), 4)
    assert [case.conv.activation for case in cases.values()] == ["silu", *[None] * 5]


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        pytest.param("", 0, marks=pytest.mark.slow),
        ("1 / 0", 1),
        pytest.param("sys.exit(7)", 7, marks=pytest.mark.slow),
    ],
)
def test_a_script_keeps_its_ending_and_its_cases_are_written(tmp_path, ending, status):
    (tmp_path / "train.py").write_text(
        "import os, sys, torch\nos.chdir('/')\n"
        f"torch.nn.Conv1d(2, int(sys.argv[2]), 3)(torch.ones(1, 2, 9))\n{ending}"
    )
    done = cli("capture", "train.py", "--out", "5", cwd=tmp_path)
    assert done.returncode == status
    assert [c.conv.out_channels for c in load(tmp_path / "captured.conv.yaml").cases] == [5]
    assert ('File "train.py", line 4' in done.stderr) == (status == 1)
    assert "conformance" not in done.stderr


def test_a_file_of_the_users_is_not_replaced(tmp_path):
    (tmp_path / "mine.conv.yaml").write_text("cases: []")
    (tmp_path / "a.py").write_text("print('ran')")
    done = cli("capture", "--out", "mine.conv.yaml", "a.py", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert (tmp_path / "mine.conv.yaml").read_text() == "cases: []"


def test_a_plain_kernel_gets_a_captured_layer_without_its_activation():
    with capture() as seen:
        keras.layers.Conv2D(2, 3, activation="relu", use_bias=False)(
            np.ones((1, 5, 4, 2), "float32")
        )
    (plain,) = assert_conforms(F.conv2d, like=F.conv2d, cases=seen)
    (fused,) = assert_conforms(
        lambda x, w: F.conv2d(x, w).relu(), like=F.conv2d, activation="relu", cases=seen
    )
    assert [(r.verdict, r.case.get("activation")) for r in (plain, fused)] == [
        ("pass", None),
        ("pass", "relu"),
    ]


def test_mixed_precision_is_stated():
    with capture() as seen:
        with torch.autocast("cpu", torch.bfloat16):
            nn.Conv1d(2, 3, 2)(torch.ones(1, 2, 5))
        keras.layers.Conv1D(2, 3, dtype="mixed_float16")(np.ones((1, 5, 2), "float32"))
    stated = [(case.conv.dtype, case.conv.autocast) for case in by_name(seen).values()]
    assert stated == [("float32", "bfloat16"), ("float32", "float16")]


def test_other_threads_and_torchscript():
    def scripted(x, w):
        return F.conv1d(x, w, stride=2)

    x, w = torch.ones(1, 2, 9), torch.ones(3, 2, 2)
    function, traced = torch.jit.script(scripted), torch.jit.trace(nn.Conv1d(2, 5, 4), x)
    with capture() as seen:
        function(x, w)
        traced(x)
        thread = threading.Thread(
            target=nn.Conv1d(2, 4, 3, padding=1, padding_mode="circular"), args=[x]
        )
        thread.start()
        thread.join()
    convs = [case.conv for case in by_name(seen).values()]
    assert [(c.out_channels, *c.stride, *c.input, c.padding_mode) for c in convs] == [
        (3, 2, 9, "zeros"), (5, 1, 9, "zeros"), (4, 1, 9, "circular"),
    ]  # fmt: skip
    assert seen.left_out == []


X, W = np.ones((2, 9, 8, 3), "float32"), np.ones((3, 2, 3, 4), "float32")


@pytest.mark.parametrize(
    ("call", "keys"),
    [
        (lambda x: tf.nn.conv2d(x, W, 2, "SAME"), {"stride": 2, "padding": "same"}),
        (lambda x: tf.nn.conv2d(x, W, 1, [[0, 0], [1, 2], [0, 1], [0, 0]]), {"kernel": [3, 2]}),
        (lambda x: tf.nn.conv1d(x[:, 0], W[0], 3, "VALID"), {"input": [8], "stride": 3}),
        (lambda x: tf.nn.conv3d(x[:, None], W[None], [1] * 5, "VALID"), {"input": [1, 9, 8]}),
        (lambda x: tf.nn.convolution(x, W, 1, "SAME", dilations=2), {"dilation": 2, "batch": 2}),
        (lambda x: tf.nn.depthwise_conv2d(x, W, [1] * 4, "VALID"), {"groups": 3}),
        (
            lambda x: tf.nn.conv2d_transpose(x, W.swapaxes(2, 3), [2, 18, 16, 4], 2, "SAME"),
            {"op": "conv_transpose", "padding": "same"},
        ),
        (
            lambda x: tf.nn.conv1d_transpose(x[:, 0], W[0].swapaxes(1, 2), [2, 17, 4], 2, "VALID"),
            {"op": "conv_transpose", "input": [8]},
        ),
        (tf.function(lambda x: tf.nn.conv2d(x, W, 1, "VALID")), {"out_channels": 4}),
    ],
)
def test_tf_nn(call, keys):
    x = tf.constant(X)
    with capture() as seen:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = call(x)
        tape.gradient(y, x)
    (case,) = by_name(seen).values()
    assert (case.conv.batch, *case.conv.output, case.conv.out_channels) == y.shape
    assert keys.items() <= seen.cases[0].items()
    assert seen.left_out == []


def test_what_cannot_be_seen_is_named_and_so_is_seeing_nothing(capsys):
    traced = tf.function(lambda x: tf.nn.conv2d(x, W, 1, "VALID"))
    traced(X)
    with capture() as seen:
        traced(X)
        python("-c", "pass", cwd=".")
    assert ["traced or loaded" in seen.left_out[0], "another program" in seen.left_out[1]] == [
        True
    ] * 2
    assert "saw no convolution" in capsys.readouterr().err


@pytest.mark.slow
def test_child_processes_add_their_cases_to_the_one_file(tmp_path):
    (tmp_path / "train.py").write_text(
        "import multiprocessing, torch\n"
        "def convolve(n): torch.nn.Conv1d(2, n, 3)(torch.ones(1, 2, 9))\n"
        "if __name__ == '__main__':\n"
        "    for n, method in enumerate(['fork', 'spawn'], start=2):\n"
        "        child = multiprocessing.get_context(method).Process(target=convolve, args=[n])\n"
        "        child.start()\n"
        "        child.join()\n"
        "    convolve(4)"
    )
    assert cli("capture", "train.py", cwd=tmp_path).returncode == 0
    cases = load(tmp_path / "captured.conv.yaml").cases
    assert sorted(case.conv.out_channels for case in cases) == [2, 3, 4]
