"""Exceptions whose messages are for users: each names its cause and its remedy."""

from typing import get_args

# Statuses of photos that could not be read or processed. They make a command exit with 1.
FAILURE_STATUSES = frozenset({"unreadable", "too_large", "failed", "no_network"})


class LeafscoutError(Exception):
    """The request cannot be carried out. The message names the cause and the remedy.

    This is the base class of all exceptions that leafscout raises for invalid input. The command
    prints the message and exits with 2.

    Examples
    --------
    >>> import leafscout
    >>> try:
    ...     leafscout.analyse_trial("results", "design.csv", threshold=150)
    ... except leafscout.LeafscoutError as error:
    ...     print(error)
    threshold must be at least 0 and less than 100 (percent), got 150.
    """


class StorageError(LeafscoutError):
    """A file cannot be read or written: the disk is full, or the file is locked or corrupt."""


class OutputConflictError(LeafscoutError):
    """A run would overwrite an input, a modified file, or a file that it did not write."""


class PhotoError(LeafscoutError):
    """One photo has no result. A batch records this in the photo's row and continues.

    Parameters
    ----------
    status : str
        Machine-readable cause, as in the `status` column, such as ``"unreadable"``.
    reason : str
        Explanation for the user, as in the `reason` column. It is also the exception's message.

    Examples
    --------
    >>> from pathlib import Path
    >>> import leafscout
    >>> _ = Path("broken.jpg").write_text("not a photo")
    >>> try:
    ...     leafscout.read_photo("broken.jpg")
    ... except leafscout.PhotoError as error:
    ...     print(error.status)
    unreadable
    """

    def __init__(self, status: str, reason: str) -> None:
        """Pass both arguments to the base class, so that the exception can be pickled."""
        super().__init__(status, reason)
        self.status = status
        self.reason = reason

    def __str__(self) -> str:
        """Return `reason`."""
        return self.reason


def validate_choice(name: str, value: object, literal_type: object) -> None:
    """Raise `LeafscoutError` unless `value`, of the parameter `name`, is in `literal_type`."""
    choices = get_args(literal_type)
    if value not in choices:
        raise LeafscoutError(f"{name} is {value!r}. Choose from {', '.join(map(str, choices))}.")
