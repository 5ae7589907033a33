"""How large input may be. Each is checked before the work that it bounds."""

FILE_BYTES = 16 << 20
NESTING = 32
# YAML values in a file, counting each alias as all that it stands for.
VALUES = 2_000_000
CASES_PER_MATRIX = 200_000
CASES_PER_FILE = 500_000
PAIRS_PER_MATRIX = 4_000
# Input (with its padding), kernel and output together.
ELEMENTS = 1 << 28
MULTIPLICATIONS = 1 << 40
TAPS = 1 << 17
REPEAT = 10_000
AFTER = 32
SEQUENCES = 4096
# With separable data: the largest array, one axis, and one axis times the kernel along it.
SEPARABLE_ELEMENTS = 1 << 33
SEPARABLE_AXIS = 1 << 28
SEPARABLE_AXIS_WORK = 1 << 33
SEPARABLE_MULTIPLICATIONS = 1 << 44
# In PyTorch each device of a split case may be a process.
DEVICES = 8
