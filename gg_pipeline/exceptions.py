"""Failures that a user can act on. The command line prints them without a traceback."""


class GGError(Exception):
    """An error whose message names the cause and the remedy."""


class InputError(GGError, ValueError):
    """A file or table cannot be used as it is."""


class SettingsError(GGError, ValueError):
    """A setting is invalid."""


class StoreError(GGError):
    """A file in the store is missing or damaged."""


class StageError(GGError):
    """A stage raised an unexpected exception, which is this error's `__cause__`."""
