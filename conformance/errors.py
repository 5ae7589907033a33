"""The one error that users are meant to see."""


class InputError(Exception):
    """Bad input or a bad set-up. Shown without a traceback; the exit status is 2."""
