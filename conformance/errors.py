"""The errors that users are meant to see."""


class InputError(Exception):
    """Bad input or a bad set-up. Shown without a traceback; the exit status is 2."""


class Unconfirmed(Exception):
    """The oracle disagrees with itself: a bug in this package, or in NumPy on this machine."""


class GaveUp(InputError):
    """The solver found no case for a scope, and no proof that there is none. The limit is ours."""


class NeedsKernel(InputError):
    """A layer computes with another kernel than its own, and nothing says with which."""
