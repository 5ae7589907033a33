"""The C example, and faults that are planted in it by replacing one piece of its text."""

import shutil
import subprocess

import pytest
from harness import ROOT

EXAMPLE = (ROOT / "examples/c/conv.c").read_text()
needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")

_END_OF_FORWARD = "  finish(p, y, sums, count);\n"
_END_OF_BACKWARD = "  finish(p, db, by_b, p->out_channels);\n"
_READ = "((const float *)buffer)[index]"


def _after(piece, statement):
    return piece, f"{piece}  {statement}\n"


# Each with the check that fails, and what its message must say.
FAULTS = {
    "last-element-unwritten": (
        ("finish(p, dx, by_x, inputs)", "finish(p, dx, by_x, inputs - 1)"),
        "grad_input",
        "left unwritten",
    ),
    "adds-to-the-result": (
        ("((float *)buffer)[index] = (float)value", "((float *)buffer)[index] += (float)value"),
        "output",
        "left unwritten",
    ),
    "writes-past-the-output": (
        _after(_END_OF_FORWARD, "set(p, y, count, 0);"),
        "bounds",
        "wrote past the end of the output",
    ),
    "writes-before-the-kernel-gradient": (
        _after(_END_OF_BACKWARD, "if (dw) set(p, dw, -1, 0);"),
        "bounds",
        "wrote before the start of the kernel gradient",
    ),
    "reads-past-the-input-in-vain": (
        _after(
            _END_OF_FORWARD,
            "(void)((const volatile float *)x)[p->batch * p->in_channels * volume(p->input)];",
        ),
        "bounds",
        "read past the end of the input",
    ),
    "reads-before-the-cotangent-in-vain": (
        _after(_END_OF_BACKWARD, "(void)((const volatile float *)dy)[-1];"),
        "bounds",
        "read before the start of the cotangent",
    ),
    "writes-into-the-kernel": (
        _after(_END_OF_FORWARD, "*(volatile float *)w = *(const float *)w;"),
        "bounds",
        "wrote into the kernel, which is read-only",
    ),
    "runs-away": (
        _after(_END_OF_FORWARD, "for (volatile char *next = y;; next++) *next = 0;"),
        "output",
        "wrote past the end of the output",
    ),
    "forgets-the-dilation": (
        ("t[axis] * p->dilation[axis]", "t[axis]"),
        "output",
        "dilation is ignored",
    ),
    "remembers-the-first-stride": (
        (
            "int64_t q = at[axis] * p->stride[axis]",
            "static int64_t kept[3];\nif (!kept[axis]) kept[axis] = p->stride[axis];\n"
            "int64_t q = at[axis] * kept[axis]",
        ),
        "output",
        "depends on the previous call",
    ),
    "accepts-a-stride-of-zero": (
        ("p->stride[axis] < 1", "p->stride[axis] < 0"),
        "output",
        "accepted a request that has no meaning",
    ),
}
HEAP_OVERFLOW = "calloc(count + 1, sizeof(double))", "calloc(count - 1, sizeof(double))"
SHORT_BYTE_OFFSET = _READ, "*(const float *)((const char *)buffer + (uint32_t)(4 * index))"
SHORT_ELEMENT_OFFSET = _READ, "((const float *)buffer)[(int32_t)index]"
SHORT_INDEX = "far = far * wide[axis] + q;", "far = far * wide[axis] + (uint16_t)q;"
HALF_TYPES = [
    (
        "p->dtype == CONV_FLOAT32 || p->dtype == CONV_FLOAT64 ? CONV_OK : CONV_UNSUPPORTED",
        "CONV_OK",
    ),
    _after(
        "static double get(const conv_problem *p, const void *buffer, int64_t index) {\n",
        "if (p->dtype == CONV_FLOAT16) return ((const _Float16 *)buffer)[index];\n"
        "union { uint32_t bits; float value; } wide = {0};\n"
        "if (p->dtype == CONV_BFLOAT16) wide.bits = ((const uint16_t *)buffer)[index] * 65536u;\n"
        "if (p->dtype == CONV_BFLOAT16) return wide.value;",
    ),
    _after(
        "static void set(const conv_problem *p, void *buffer, int64_t index, double value) {\n",
        "union { float value; uint32_t bits; } wide = {(float)value};\n"
        "if (p->dtype == CONV_FLOAT16) ((_Float16 *)buffer)[index] = (_Float16)value;\n"
        "else if (p->dtype == CONV_BFLOAT16)\n"
        "((uint16_t *)buffer)[index] = (wide.bits + 0x8000) >> 16;\n"
        "else",
    ),
]
LEAKY_RELU = (
    "int conv_backward(",
    """int conv_backward(const conv_problem *, const void *, const void *, const void *, void *,
                  void *, void *);
static int64_t outputs(const conv_problem *p) {
  return p->batch * p->out_channels * volume(p->output);
}
int conv_forward_activated(const conv_problem *p, const conv_activation *a, const void *x,
                           const void *w, const void *b, void *y) {
  int code = a->kind == CONV_LEAKY_RELU ? conv_forward(p, x, w, b, y) : CONV_UNSUPPORTED;
  for (int64_t n = 0; !code && n < outputs(p); n++)
    if (get(p, y, n) < 0) set(p, y, n, get(p, y, n) * a->parameters[0]);
  return code;
}
int conv_backward_activated(const conv_problem *p, const conv_activation *a, const void *x,
                            const void *w, const void *b, const void *dy, void *dx, void *dw,
                            void *db) {
  void *dz = calloc(outputs(p) + 1, sizeof(double));
  int code = conv_forward_activated(p, a, x, w, b, dz);
  for (int64_t n = 0; !code && n < outputs(p); n++)
    set(p, dz, n, get(p, dy, n) * (get(p, dz, n) > 0 ? 1 : a->parameters[0]));
  code = code ? code : conv_backward(p, x, w, dz, dx, dw, db);
  free(dz);
  return code;
}
int conv_backward(""",
)


def build(folder, *replacements, flags=()):
    source = EXAMPLE
    for old, new in replacements:
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    (folder / "conv.c").write_text(source)
    command = ["cc", "-O2", "-shared", "-fPIC", f"-I{ROOT / 'backends'}", *flags, "conv.c"]
    subprocess.run([*command, "-o", "libconv.so"], cwd=folder, check=True)
    return str(folder / "libconv.so")
