"""What a case file means, however it is typed, and what is said when it means nothing."""

import itertools
import json
import time
import zipfile

import jsonschema
import numpy as np
import pytest
import yaml
from harness import ORDINARY, ROOT, make_case, offer_of, write_cases
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.errors import InputError
from conformance.generation.bundled import load
from conformance.generation.selection import fitted_cases
from conformance.spec.files import writer
from conformance.spec.files.heading import Heading
from conformance.spec.files.schema import case_file_schema
from conformance.spec.keys import Keys

FILES = sorted((ROOT / "cases").rglob("*.conv.yaml"))
CLEAN = """\
cases:
  - name: a
    batch: 2
    in_channels: 4
    out_channels: 6
    input: [8, 7]
    kernel: [3, 2]
    stride: [2, 1]
    dilation: 1
    padding: same
    layout: channels_last
    bias: true
    dtype: bfloat16
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "t.conv.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(path, "t.conv.yaml")

    return read


def one(keys):
    return f"cases:\n  - name: a\n    input: [6, 5]\n    kernel: 3\n    {keys}\n"


@pytest.mark.parametrize(
    ("keys", "padding", "output"),
    [
        ({"padding": "same", "kernel": 4}, (1, 2), 7),
        ({"padding": "same_lower", "kernel": 4}, (2, 1), 7),
        ({"padding": "same", "stride": 2, "dilation": 2}, (2, 2), 4),
        ({"padding": "same", "stride": 4, "kernel": 1}, (0, 0), 2),
        ({"padding": "causal", "dilation": 2}, (4, 0), 7),
        ({"padding": "full"}, (2, 2), 9),
        ({"padding": [[-1, 2]]}, (-1, 2), 6),
        ({"kernel": 9, "stride": 3}, (0, 0), 0),
        ({"op": "conv_transpose", "padding": "same", "stride": 2}, (0, 1), 14),
        ({"op": "conv_transpose", "padding": "same", "stride": 5}, (0, -2), 35),
        ({"op": "conv_transpose", "padding": 1, "stride": 2, "output_padding": 1}, (1, 1), 14),
    ],
)
def test_geometry(keys, padding, output):
    conv = make_case(**{"input": [7], "kernel": 3, **keys}).conv
    assert (conv.padding, conv.output) == ((padding,), (output,))


def test_whole_shapes_are_read_through_the_layouts():
    sizes = make_case(
        batch=2, in_channels=3, out_channels=6, input=[5, 4], kernel=[3, 2], groups=3,
        layout="channels_last", kernel_layout="HWIM",
    )  # fmt: skip
    shapes = make_case(
        input_shape=[2, 5, 4, 3], layout="NHWC", kernel_shape=[3, 2, 3, 2], kernel_layout="HWIM"
    )
    assert shapes.id == sizes.id


def test_ids_are_stable():
    """Stored results join on these, so they must never change."""
    assert make_case(**ORDINARY).id == "0bdd3dc25814ae2e"
    spelled_out = make_case(
        **ORDINARY, stride=[1, 1], padding="valid", dtype="float32", wrt=["kernel", "input"],
        memory={"input": "contiguous"}, data=["real", "integers"],
    )  # fmt: skip
    assert spelled_out.id == "0bdd3dc25814ae2e"


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_bundled_cases_load_again_as_results_and_repro_write_them(path, tmp_path, read):
    loaded = load(path, large=None)
    cases = (fitted_cases(offer_of({"rank": 1})) if loaded.fitted else loaded.cases)[:150]
    stored = [{"name": f"c{n}", **case.keys()} for n, case in enumerate(cases)]
    ids = [case.id for case in cases]
    assert [c.id for c in load(write_cases(tmp_path / "a.conv.yaml", *stored)).cases] == ids
    text = writer.case_file(writer.entry(c.keys(), name=f"c{n}") for n, c in enumerate(cases))
    assert [case.id for case in read(text).cases] == ids
    jsonschema.validate(yaml.safe_load(path.read_bytes()), case_file_schema())


def test_the_published_schema_is_current_and_refuses_mistakes():
    schema = json.loads((ROOT / "docs/case-file.schema.json").read_text())
    assert schema == case_file_schema()
    for keys in "strid: 2", "dtype: int8", "matrix: {dtype: [int8]}":
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(yaml.safe_load(one(keys)), schema)


@pytest.mark.parametrize(
    "variant",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("same", "SAME").replace("bfloat16", "BF16").replace("true", "True"),
        CLEAN.replace("same", "'Same'").replace("bfloat16", "torch.bfloat16"),
        CLEAN.replace("[3, 2]", "(3, 2)").replace("[8, 7]", "torch.Size([8, 7])"),
        CLEAN.replace("stride: [2, 1]", "matrix: {stride: [(2, 1)]}"),
        CLEAN.replace("stride: [2, 1]", "<<: {stride: (2, 1), groups: 1}"),
        CLEAN.replace("stride: [2, 1]", "strides: [1, 2, 1, 1]"),
        CLEAN.replace("kernel:", "kernel_size:").replace("dilation:", "dilation_rate:"),
        CLEAN.replace("out_channels", "filters").replace("bias", "use_bias"),
        CLEAN.replace("layout: channels_last", "data_format: nhwc"),
        "anchors: [&b {batch: 2, seed: 0}]\n" + CLEAN.replace("batch: 2", "<<: *b"),
        CLEAN.replace("batch: 2", 'batch: "2"') + "    description:\n    groups: None\n",
    ],
)
def test_files_as_people_type_them(variant, read):
    assert [case.id for case in read(variant).cases] == [read(CLEAN).cases[0].id]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("strid: 2", "unknown key 'strid'; did you mean 'stride'?"),
        ("kernel: 2", "kernel is given twice"),
        ("kernel_size: 2", "kernel and kernel_size are the same key"),
        ("stride: two", "stride='two': expected a whole number"),
        ("stride: true", "stride=True"),
        ("strides: [1, 2, 2, 1]", "say which is which with layout"),
        ("padding: [1, 0, 2, 0]", "[[before, after], ...]"),
        ("groups: 3", "groups=3 does not divide in_channels=1"),
        ("bias_shape: [2]", "does not fit out_channels=1"),
        ("output_padding: 1", "needs op: conv_transpose"),
        ("input_shape: [1, 1, 6, 6]", None),
        ("layout: NCW", "does not fit a 2-D input"),
        ("expect: rejected", "has a meaning"),
        ("expect: {output: 1}", "leaves it random"),
        ("expect: {shape: [1, 1, 3, 4]}", "the report's numbers are wrong"),
        ("data: {kernel: [1, 2]}", "needs [1, 1, 3, 3]"),
        ("data: {kernel: .nan}", "data="),
        ("data: {kernel: 1e39}", "overflows float32"),
        ("data: ../outside.npz", "outside the case file's folder"),
        ("matrix: {stride: [1, fast]}", "stride='fast'"),
        ("matrix: {groups: [2, 3]}", "no combination of the matrix is left"),
        ("exclude: [{stride: 2}]", "which the matrix does not list"),
        ("source: !!python/object/apply:os.system [true]", "is not allowed"),
        ("stride: *nowhere", "names no finished anchor"),
        ("stride: ]", "invalid YAML"),
    ],
)
def test_errors_give_file_line_and_cause(keys, cause, read):
    with pytest.raises(InputError) as error:
        read(one(keys))
    place = "t.conv.yaml:5: " if cause else "t.conv.yaml:3: input=[6, 5] disagrees"
    assert str(error.value).startswith(place)
    assert (cause or "") in str(error.value)


def test_a_reports_numbers_are_held_against_the_oracle(read):
    text = (
        "cases: [{name: a, input: [3], kernel: 2, data: {input: [1e-1, .2, .3], kernel: 0.3333333},"
    )
    assert read(text + " expect: {output: [0.1000, 0.1667]}}]").cases
    with pytest.raises(InputError, match="the report's numbers are wrong: 1 of the 2"):
        read(text + " expect: {output: [0.1000, 0.1669]}}]")


def test_data_that_overflows_the_dtype_is_refused(read):
    with pytest.raises(InputError, match="overflows float16"):
        read(one("in_channels: 70000\n    dtype: float16\n    data: ramp"))


def test_a_matrix_drops_and_counts_what_has_no_meaning(read):
    loaded = read(
        one("""in_channels: 4
    out_channels: 4
    matrix: {groups: [1, 3, 4], stride: [1, [2, 1]]}
    exclude: [{groups: 4, stride: 1}]""")
    )
    names = ["a[groups=1,stride=1]", "a[groups=1,stride=2x1]", "a[groups=4,stride=2x1]"]
    assert ([case.name for case in loaded.cases], loaded.dropped) == (names, 2)


def test_pairwise_covers_every_pair_that_some_valid_case_has(read):
    text = one("""matrix:
      op: [conv, conv_transpose]
      groups: [1, 2, 3]
      in_channels: [2, 3, 6]
      out_channels: [4, 6, 9]
      output_padding: [0, 1]
      bias: [true, false]
    exclude: [{groups: 1, bias: true}]""")

    def pairs(cases):
        return {p for c in cases for p in itertools.combinations(c.combination.split(","), 2)}

    product, pairwise = read(text).cases, read(text + "    expand: pairwise").cases
    assert pairs(pairwise) == pairs(product)
    assert len(pairwise) < len(product) / 2


def test_npz(tmp_path, read):
    kernel = np.arange(9.0).reshape(1, 1, 3, 3)
    np.savez(tmp_path / "good.npz", kernel=kernel)
    assert read(one("data: good.npz")).cases[0].id == make_case(
        input=[6, 5], kernel=3, data={"kernel": kernel.tolist()}
    ).id  # fmt: skip
    np.savez(tmp_path / "pickled.npz", kernel=np.array([print] * 9))
    np.savez(tmp_path / "keys.npz", weights=kernel)
    (tmp_path / "text.npz").write_text("no archive")
    (tmp_path / "link.npz").symlink_to(ROOT / "README.md")
    with (
        zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive,
        archive.open("input.npy", "w") as f,
    ):
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        np.lib.format.write_array_header_1_0(f, header)
    for name, cause in {
        "pickled": "pickled objects",
        "keys": "its keys may be",
        "text": "not a readable",
        "link": "outside",
        "huge": r"has the shape \[1000000000000\]",
        "absent": "no such file",
    }.items():
        with pytest.raises(InputError, match=cause):
            read(one(f"data: {name}.npz"))


BOMB = "anchors:\n  - &a0 [1, 1]\n" + "".join(
    f"  - &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25)
)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("#" * (17 << 20), id="size"),
        pytest.param("cases: " + "[" * 100_000, id="nesting"),
        pytest.param(BOMB, id="aliases"),
        pytest.param(
            one(f"matrix: {{seed: {[*range(999)]}, batch: {[*range(999)]}}}"), id="matrix"
        ),
        pytest.param(one("batch: 1000000000"), id="elements"),
        pytest.param(one("padding: 1000000000\n    stride: 1000000000"), id="padding"),
        pytest.param(
            one("op: conv_transpose\n    dilation: 1000000000\n    padding: 1000000000"), id="crop"
        ),
        pytest.param(one("repeat: 99999999"), id="repeat"),
    ],
)
def test_limits_refuse_quickly(text, read):
    start = time.process_time()
    with pytest.raises(InputError, match=r"limit|maximum nesting"):
        read(text)
    assert time.process_time() - start < 5


WORDS = "same valid full conv_transpose depthwise NHWC HWIO HWIM OIW ramp ones rejected reflect"
WORDS += " float16 bfloat16 kernel input bias sliced broadcast pairwise output grad_input x.npz"
KEYS = st.sampled_from([*Keys.model_fields, *Heading.model_fields, "with", "strides"])
VALUES = st.recursive(
    st.integers(-1, 5) | st.sampled_from(WORDS.split()) | st.none() | st.booleans()
    | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=5)
    | st.dictionaries(KEYS | st.sampled_from(WORDS.split()), inner, max_size=2),
    max_leaves=6,
)  # fmt: skip


def loads_or_explains(path):
    try:
        return len(load(path).cases) > 0
    except InputError as error:
        return str(error).startswith(f"{path}:")


@settings(max_examples=600)
@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_keys_give_cases_or_a_clear_error(tmp_path_factory, keys):
    path = tmp_path_factory.getbasetemp() / "keys.conv.yaml"
    path.write_text(
        yaml.safe_dump({"cases": [{"name": "a", "input": [4, 3], "kernel": 2, **keys}]})
    )
    assert loads_or_explains(path)


@settings(max_examples=400)
@given(
    st.integers(0, len(CLEAN)),
    st.integers(0, 20),
    st.binary(max_size=4) | st.text("[]{}(),:&*!<- \n\t'", max_size=5).map(str.encode),
)
def test_any_bytes_give_cases_or_a_clear_error(tmp_path_factory, at, cut, insert):
    path = tmp_path_factory.getbasetemp() / "bytes.conv.yaml"
    path.write_bytes(CLEAN.encode()[:at] + insert + CLEAN.encode()[at + cut :])
    assert loads_or_explains(path)


def test_an_npz_whose_header_claims_a_gigabyte_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("input.npy", b"\x93NUMPY\x02\x00" + (1 << 30).to_bytes(4, "little"))
    (tmp_path / "a.conv.yaml").write_text("cases: [{name: a, input: [3], kernel: 1, data: a.npz}]")
    with pytest.raises(InputError, match="header claims 1,073,741,824 bytes"):
        load(tmp_path / "a.conv.yaml")
