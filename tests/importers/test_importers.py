import os

import pytest
from harness import cli, make_case, needs, python
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper

from conformance.errors import InputError
from conformance.generation.bundled import load
from conformance.importers import collect, onnx_model, read_log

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
            op="conv_transpose", batch=2, in_channels=4, out_channels=12, groups=2, input=[9, 8],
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
    st.sampled_from([ONEDNN, MIOPEN, "benchdnn --conv --mb=2 --dt=f32 g1ic2ih8oc3oh4kh3sh2dh0"]),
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


def only(line):
    found = collect(read_log([line]))
    assert not found.problems
    return [make_case(**{k: v for k, v in e.items() if k not in HEADING}) for e in found.entries]


HEADING = ("name", "description")
TRANSPOSED = "conv -n 1 -c 4 -H 5 -W 5 -y 3 -x 3 -m trans -g 4"


@pytest.mark.parametrize(
    ("line", "channels"),
    [
        (f"MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver {TRANSPOSED} -k 2", 8),
        (f"MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver {TRANSPOSED} -k 4", 16),
        (f"MIOpenDriver.exe {TRANSPOSED} -k 4", 4),
        (f"./bin/MIOpenDriver {TRANSPOSED} -k 2", 8),
    ],
)
def test_a_logged_transposed_line_gives_its_channels_per_group(line, channels):
    assert only(line)[0].conv.out_channels == channels


def test_each_miopen_layout_has_its_own_default():
    (case,) = only("MIOpenDriver conv -n 1 -I NHWC -O NHWC")
    assert (case.conv.layout, case.conv.kernel_layout) == ("channels_last", "OIHW")
    for flag in "-I", "-O":
        assert collect(read_log([f"MIOpenDriver conv -n 1 {flag} NHWC"])).problems


def test_benchdnn_command_lines():
    first, second = only(
        "./benchdnn --conv --dir=BWD_W --dt=bf16 --stag=axb mb3_ic4oc8_ih40oh20kh1sh2n'a:1' "
        "--reset g2ic4iw9oc6kw3pw1"
    )
    sizes = {"batch": 3, "in_channels": 4, "out_channels": 8, "input": [40, 40], "kernel": 1}
    assert first.id == make_case(**sizes, stride=2, dtype="bf16", layout="NHWC").id
    assert (second.conv.groups, second.conv.output, second.bias) == (2, (9,), True)
    (third,) = only("0:FAILED (errors:1) __REPRO: --deconv --dir=FWD_D ic2ih4oc3kh4sh2ph1")
    assert (third.conv.transposed, third.conv.output) == (True, (8, 8))
    assert collect(read_log(["benchdnn --conv --dt=u8:s8:u8 ic2ih4oc3kh1"])).problems


@needs("torch")
def test_a_log_of_everything_has_the_same_layers_and_says_what_it_misses(tmp_path):
    found = []
    for level in "1", "all":
        log = python("-c", MODEL, cwd=tmp_path, env={**os.environ, "ONEDNN_VERBOSE": level}).stdout
        (tmp_path / "log.txt").write_text(log)
        done, cases = imported(tmp_path, "log.txt")
        found.append((done.returncode, {case.id for case in cases}))
    assert found[0] == found[1]
    assert "PyTorch bypasses oneDNN for small layers" in done.stderr


@needs("torch")
def test_layers_after_an_exported_pad(tmp_path):
    code = (
        "import torch; from torch import nn; torch.onnx.export(nn.Sequential("
        "nn.Conv2d(2, 3, 3, padding=1, padding_mode='reflect'), nn.ZeroPad2d((0, 1, 0, 2)), "
        "nn.Conv2d(3, 4, 3)), torch.zeros(1, 2, 6, 5), 'm.onnx', dynamo=False)"
    )
    python("-c", code, cwd=tmp_path, check=True)
    done, cases = imported(tmp_path, "m.onnx")
    assert (done.returncode, [case.conv.output for case in cases]) == (0, [(6, 5), (6, 4)])


def test_same_upper_with_output_padding_keeps_the_size_that_onnx_states():
    node = helper.make_node(
        "ConvTranspose", ["x", "w"], ["y"], strides=[2], output_padding=[1], auto_pad="SAME_UPPER"
    )
    given = [helper.make_tensor_value_info(n, 1, [1, 1, s]) for n, s in [("x", 4), ("w", 3)]]
    model = helper.make_model(helper.make_graph([node], "g", given, []))
    (found,) = onnx_model.read(model.SerializeToString(), "m.onnx")
    conv = make_case(**found.keys).conv
    assert (conv.output, conv.padding) == ((8,), ((1, 1),))


def convs(text, size=()):
    found = collect(read_log(text.splitlines(), size))
    cases = [
        make_case(**{k: v for k, v in e.items() if k not in ("name", "description")})
        for e in found.entries
    ]
    return [case.conv for case in cases], list(found.problems)


@pytest.mark.parametrize(
    "prefix", ["2026-01-05T10:00:00Z ", "> ", "[rank0]: ", "\x1b[2K\x1b[1G> > ", "#12 3.45 ", ""]
)
def test_a_continued_command_under_a_prefix(prefix):
    lines = [
        "./bin/MIOpenDriver\x1b[K conv -n 2 -c 16 -H 14 -W 14 -k \\",
        "  32 -y 3 -x 3 -p 1 -q 1 -u 2 -v 2 -g 2",
    ]
    (conv,), problems = convs("\n".join(prefix + line for line in lines))
    assert (conv.stride, conv.padding, conv.groups, problems) == ((2, 2), ((1, 1), (1, 1)), 2, [])


def test_a_prefix_that_is_not_known_is_named_and_not_skipped():
    text = "job-7 MIOpenDriver conv -n 2 -c 16 \\\njob-7 -u 2 -v 2"
    assert convs(text) == ([], ["job-7 stands among its flags"])


SNIPPET = """
data = torch.randn([2, 4, 9, 8], dtype=torch.half, device='cuda', requires_grad=True).to(memory_format=torch.channels_last)
net = torch.nn.Conv2d(4, 6, kernel_size=[3, 2], padding=[1, 0], stride=[2, 1], dilation=[1, 2], groups=2)
"""  # noqa: E501
FORMATS = [
    "--conv --dir=BWD_W g2mb2_ic4oc6_ih9oh5kh3sh2dh0ph1_iw8ow6kw2sw1dw1pw0",
    "g2mb2_ic4oc6_ih9oh5kh3sh2dh0ph1_iw8ow6kw2sw1dw1pw0",
    "./bin/test_conv2d --half --cmode conv --pmode default --group-count 2 --input 2, 4, 9, 8 "
    "--weights 6, 2, 3, 2 --pads_strides_dilations 1 0 2 1 1 2 --trans_output_pads 0 0",
    SNIPPET,
    "%c = (f32[6,2,3,2]{3,2,1,0}, u8[0]{0}) custom-call(f32[2,4,9,8]{3,2,1,0} %x, "
    "f32[2,6,5,6]{3,2,1,0} %dy), "
    "window={size=3x2 stride=2x1 pad=1_1x0_0 rhs_dilate=1x2}, dim_labels=bf01_oi01->bf01, "
    'feature_group_count=2, custom_call_target="__cudnn$convBackwardFilter"',
]


@pytest.mark.parametrize("text", FORMATS)
def test_each_format_gives_the_same_convolution(text):
    (conv,), problems = convs(text)
    assert not problems and (conv.shape("input"), conv.shape("kernel")) == (
        (2, 4, 9, 8),
        (6, 2, 3, 2),
    )
    assert (conv.stride, conv.dilation, conv.padding) == ((2, 1), (1, 2), ((1, 1), (0, 0)))


def test_a_mixed_paste_names_what_it_does_not_read():
    found, problems = convs(
        "\n".join([MIOPEN, SNIPPET, "y = tf.nn.conv2d(x, w)", "Conv1d(1, 2, 3)"])
    )
    assert len(found) == 2 and len(problems) == 2 and "--input 32" in problems[1]


@needs("torch")
def test_a_printed_model_needs_only_an_input_size():
    from torch import nn

    model = nn.Sequential(
        nn.Conv2d(4, 6, (3, 2), padding="same", dilation=2, padding_mode="reflect", bias=False),
        nn.ConvTranspose2d(6, 4, 3, 2, 1, 1, groups=2),
    )
    (plain, transposed), problems = convs(str(model), [8])
    assert (plain.padding_mode, plain.output, transposed.output) == ("reflect", (8, 8), (16, 16))
    assert transposed.groups == 2 and not problems


@needs("jax")
@pytest.mark.parametrize("form", ["stablehlo", "hlo", "generic"])
def test_what_jax_prints_of_a_convolution_and_its_input_gradient(form):
    import jax

    def loss(x, w):
        letters = "NHWC", "HWIO", "NHWC"
        return jax.lax.conv_general_dilated(
            x, w, (2, 1), ((1, 0), (2, 2)), None, (1, 2), letters, 2
        ).sum()

    x, w = (jax.ShapeDtypeStruct(shape, "float32") for shape in [(2, 9, 8, 4), (3, 2, 2, 6)])
    lowered = jax.jit(jax.value_and_grad(loss, (0, 1))).lower(x, w)
    generic = lowered.compiler_ir().operation.get_asm(print_generic_op_form=True)
    (plain, transposed), problems = convs(generic if form == "generic" else lowered.as_text(form))
    assert (plain.padding, plain.output, plain.kernel_layout) == (((1, 0), (2, 2)), (4, 10), "HWIO")
    assert (transposed.stride, transposed.output, transposed.groups) == ((2, 1), (9, 8), 2)
    assert ["groups the batch" in problem for problem in problems] == [True]


def test_output_shape_in_a_case_is_told_how_to_state_it(tmp_path):
    (tmp_path / "a.conv.yaml").write_text("cases:\n- {name: a, input: 3, output_shape: [1, 1, 2]}")
    with pytest.raises(InputError, match=r":2: .*output_padding.*expect: \{shape"):
        load(tmp_path / "a.conv.yaml")


def read(text, size=(9,)):
    found = collect(read_log(text.splitlines(), size))
    return found.entries, " ".join(found.problems)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("(0): Conv2dSame(8, 8, kernel_size=(5, 5))", "Conv2dSame is no plain"),
        ("(0): LazyConv2d(0, 8, kernel_size=(3, 3), stride=(1, 1))", "LazyConv2d"),
        ("(0): QuantizedConv2d(3, 8, kernel_size=(3, 3), scale=1.0, zero_point=0)", "Quantized"),
        ("(0): ParametrizedConv2d(\n  3, 8, kernel_size=(3, 3), stride=(1, 1)", "this layer"),
        ("(0): Conv2d(3, 8, kernel_size=3, scale=1.0)", "has scale"),
        ("data = torch.randn([2, 3, 8, 8]).permute(0, 1, 3, 2)", "method permute"),
        ("net = net.half()", "changed after the layer"),
    ],
)
def test_what_bears_on_a_convolution_and_is_not_understood_is_named(line, named):
    entries, problems = read(f"Conv2d(3, 4, 1)\n(1): MaxPool2d(kernel_size=2, stride=2)\n{line}")
    assert len(entries) == 1 and named in problems


def test_a_snippet_keeps_the_dtype_and_the_layout_that_methods_give():
    (entry,), problems = read(
        "data = torch.randn([2, 3, 8, 7], dtype=torch.float, device='cuda').half()\n"
        "data = data.to(memory_format=torch.channels_last)\n"
        "net = torch.nn.Conv2d(3, 4, kernel_size=[3, 3], device='cuda').half()\n"
        "net = net.cuda().half().to(memory_format=torch.channels_last)\n"
    )
    assert (entry["dtype"], entry["layout"], problems) == ("float16", "channels_last", "")


GROUPED = (
    "%c = f32[1,3,3,4]{2,1,3,0} convolution(f32[1,5,5,4]{2,1,3,0} %x, f32[3,3,2,4]{3,2,1,0} %w), "
    "window={size=3x3}, dim_labels=b01f_01io->b01f"
)


def test_hlo_is_read_across_lines_and_in_the_order_of_its_memory():
    (entry,), _ = read(f"{GROUPED},\n  feature_group_count=2")
    assert (entry["groups"], entry["layout"], entry["kernel_layout"]) == (
        2,
        "channels_first",
        "HWIO",
    )
    assert read(GROUPED) == ([], "its channels do not fit its groups, so its end may be cut off")


def test_an_instruction_in_an_error_of_xla_needs_no_name():
    (entry,), _ = read(
        "Failed to determine best cudnn algorithm for (f32[2,32,7,7]{3,2,1,0}, u8[0]{0}) "
        "custom-call(f32[2,16,14,14]{3,2,1,0}, f32[32,16,3,3]{3,2,1,0}), window={size=3x3 "
        "stride=2x2 pad=1_1x1_1}, dim_labels=bf01_oi01->bf01, "
        'custom_call_target="__cudnn$convForward"'
    )
    assert (entry["in_channels"], entry["out_channels"], entry["stride"]) == (16, 32, 2)
