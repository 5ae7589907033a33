import os

import pytest
from harness import cli, make_case, needs, python
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper

from conformance.errors import InputError
from conformance.spec.loader import load
from conformance.triage.importers import collect, onnx_model, read_log

MODEL = """
import torch
from torch import nn
model = nn.Sequential(
    nn.Conv2d(3, 16, 7, stride=2, padding=3),
    nn.Conv2d(16, 16, (3, 5), padding=(2, 4), dilation=2, groups=16, bias=False),
    nn.Conv2d(16, 24, 3, padding=1),
    nn.Conv2d(24, 24, 3, padding=1),
    nn.Conv2d(24, 24, 3, padding=1),
    nn.ConvTranspose2d(24, 8, 4, stride=2, padding=1),
)
print("training")
model(torch.randn(4, 3, 32, 30)).sum().backward()
"""
ONEDNN = (
    "onednn_verbose,v1,primitive,exec,cpu,convolution,jit:avx2,forward_training,"
    "src:f32::blocked:acdb::f0 wei:f32:a:blocked:Acdb8a::f0 bia:undef::undef::: "
    "dst:f32::blocked:acdb::f0,attr-scratchpad:user,alg:convolution_direct,"
    "g2mb3_ic4oc8_ih8oh4kh3sh2dh0ph0_iw9ow5kw3sw1dw1pw0,0.01"
)
MIOPEN = (
    "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver convbfp16 -n 2 -c 4 -H 9 -W 8 "
    "-k 6 -y 3 -x 2 -p 1 -q 0 -u 2 -v 1 -l 1 -j 2 -m trans -g 2 -Y 1 -F 1 -t 1"
)


def imported(tmp_path, name):
    done = cli("import", name, cwd=tmp_path)
    (tmp_path / "a.conv.yaml").write_text(done.stdout)
    return done, load(tmp_path / "a.conv.yaml").cases


@needs("torch")
def test_a_log_that_a_real_model_wrote(tmp_path):
    log = python("-c", MODEL, cwd=tmp_path, env={**os.environ, "ONEDNN_VERBOSE": "1"}).stdout
    if ",convolution," not in log:
        pytest.skip("this build of PyTorch does not use oneDNN")
    (tmp_path / "log.txt").write_text(log)
    done, cases = imported(tmp_path, "log.txt")
    assert done.returncode == 0
    layers = {
        (
            c.conv.transposed,
            c.conv.in_channels,
            c.conv.out_channels,
            c.conv.kernel,
            c.conv.output,
            c.bias,
        )
        for c in cases
    }
    assert layers >= {
        (False, 3, 16, (7, 7), (16, 15), True),
        (False, 16, 16, (3, 5), (16, 15), False),
        (False, 16, 24, (3, 3), (16, 15), True),
        (False, 24, 24, (3, 3), (16, 15), True),
        (True, 24, 8, (4, 4), (32, 30), True),
    }
    assert len(cases) == 5
    assert (cases[0].conv.padding, cases[1].conv.dilation, cases[1].conv.groups) == (
        ((3, 3),) * 2,
        (2, 2),
        16,
    )


def test_lines_amid_other_text_and_what_cannot_be_a_case(tmp_path):
    quantised = ONEDNN.replace("src:f32", "src:u8")
    lines = [
        "epoch 1",
        f"[rank 0] {ONEDNN}",
        ONEDNN,
        quantised,
        MIOPEN.replace(" -k", " \\\n -k"),
        ONEDNN[:-30],
    ]
    (tmp_path / "log.txt").write_text("\ufeff" + "\r\n".join(lines))
    done, cases = imported(tmp_path, "log.txt")
    assert [case.id for case in cases] == [
        make_case(
            batch=3, in_channels=4, out_channels=8, groups=2, input=[8, 9], kernel=3, stride=[2, 1],
            dilation=[1, 2], padding=[[0, 1], [0, 0]], layout="NHWC",
        ).id,
        make_case(
            op="conv_transpose", batch=2, in_channels=4, out_channels=6, groups=2, input=[9, 8],
            kernel=[3, 2], padding=[1, 0], stride=[2, 1], dilation=[1, 2], output_padding=[1, 0],
            dtype="bfloat16",
        ).id,
    ]  # fmt: skip
    assert done.returncode == 1
    assert "line 4: its data types (f32, u8)" in done.stderr
    assert "not imported: line 7" in done.stdout


def model_bytes(size=8):
    def weight(name, *shape):
        return helper.make_tensor(name, 1, shape, [0.0] * shape[0] * shape[1] * 6)

    nodes = [
        helper.make_node(
            "Conv", ["x", "a"], ["p"], name="first", pads=[0, 1, 2, 3], strides=[2, 1]
        ),
        helper.make_node("Relu", ["p"], ["q"]),
        helper.make_node("ConvTranspose", ["q", "b"], ["r"], strides=[2, 2], output_shape=[8, 20]),
        helper.make_node("ConvInteger", ["x", "a"], ["s"], name="quantised"),
    ]
    given = helper.make_tensor_value_info("x", 1, ["batch", 3, size, 7])
    graph = helper.make_graph(
        nodes, "g", [given], [], [weight("a", 4, 3, 3, 2), weight("b", 4, 5, 3, 2)]
    )
    return helper.make_model(graph).SerializeToString()


def test_an_onnx_model(tmp_path):
    (tmp_path / "m.onnx").write_bytes(model_bytes())
    done, (first, second) = imported(tmp_path, "m.onnx")
    assert (first.conv.padding, first.conv.output) == (((0, 2), (1, 3)), (4, 10))
    assert (second.conv.padding, second.conv.output) == (((1, 0), (0, 0)), (8, 20))
    assert "batch size taken as 1" in first.origin.description
    assert "node quantised: ConvInteger" in done.stderr
    (tmp_path / "m.onnx").write_bytes(model_bytes(size="height"))
    done = cli("import", "m.onnx", cwd=tmp_path)
    assert (done.returncode, "are not fixed in the model" in done.stderr) == (2, True)


@settings(max_examples=400)
@given(
    st.sampled_from([ONEDNN, MIOPEN]),
    st.integers(0, 260),
    st.integers(0, 9),
    st.text("0123456789-_,: ihwkgxH\\", max_size=14),
)
def test_any_log_gives_cases_or_reasons(line, at, cut, insert):
    found = list(read_log([line[:at] + insert + line[at + cut :]]))
    result = collect(found)
    assert len(result.entries) + len(result.problems) == len(found)


@settings(max_examples=200)
@given(st.integers(0, 250), st.integers(0, 255))
def test_any_model_gives_cases_or_reasons(at, byte):
    content = bytearray(model_bytes())
    content[at] = byte
    try:
        found = list(onnx_model.read(bytes(content), "m.onnx"))
    except InputError as error:
        assert "not a readable ONNX model" in str(error)
    else:
        result = collect(found)
        assert bool(result.entries or result.problems) == bool(found)
