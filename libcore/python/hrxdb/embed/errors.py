"""The error that tells a wrong command line from wrong input."""


class UsageError(ValueError):
    """The options contradict each other or the names of the files. The exit status is 2."""
