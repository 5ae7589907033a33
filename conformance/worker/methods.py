"""What each of an adapter's methods is given."""

OPERANDS = ("input", "kernel", "bias")
TANGENTS = ("input tangent", "kernel tangent", "bias tangent")
# The arrays of one draw, in order, and the names that scripts and files give them.
DRAW = (*OPERANDS, "cotangent", *TANGENTS)
SYMBOLS = dict(zip(DRAW, ("x", "w", "b", "dy", "vx", "vw", "vb")))
ARGUMENTS = {
    "forward": OPERANDS,
    "backward": (*OPERANDS, "cotangent"),
    "output_shape": OPERANDS,
    "forward_mode": OPERANDS + TANGENTS,
    "second_order": DRAW,
    "expected_gradients": ("dx", "dw", "db"),
}
# These mean that the calling code is broken, so they never count as a framework's refusal.
SLIPS = (NameError, AttributeError, ImportError, SyntaxError, MemoryError)
