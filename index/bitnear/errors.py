"""Every failure that bitnear reports. The message names the field or line and the cause; `code` is stable."""


class BitnearError(Exception):
    """The base of them all."""

    code = "error"


class InvalidInput(BitnearError, ValueError):
    """An argument, a vector or a file is not what it must be."""

    code = "invalid_input"


class LimitExceeded(InvalidInput):
    """A request or its answer passes a stated limit."""

    code = "limit_exceeded"


class NotFound(BitnearError, KeyError):
    """No collection or row goes by that name."""

    code = "not_found"
    __str__ = BitnearError.__str__  # KeyError would put quotes around the message


class Conflict(BitnearError):
    """The request contradicts what is stored, or another process owns the data."""

    code = "conflict"


class StorageFull(BitnearError):
    """The disk has no room for a write, which changed nothing."""

    code = "storage_full"


class Unavailable(BitnearError):
    """No whole answer can be given just now; the same call may succeed later."""

    code = "unavailable"


class Damaged(Unavailable):
    """What is stored fails its checksums, so it is not served. `check` tells more, and mends what it can."""

    code = "damaged"


class MissingExtra(BitnearError, ImportError):
    """The feature needs an optional package."""

    code = "missing_extra"
