"""The errors that foveal raises."""


class Error(Exception):
    """The base of all of them."""


class InvalidArgument(Error, ValueError):
    """A call broke a rule. Its outputs are untouched."""


class BadCall(InvalidArgument, TypeError):
    """An argument is missing, unknown or of the wrong type."""


class DeviceUnavailable(Error):
    """A device, or a library that it needs, is missing."""


class DeviceError(Error):
    """A driver call failed. The message has the call and the status by name."""


class OutOfMemory(Error, MemoryError):
    """A device has no room left."""


class FileError(Error, OSError):
    """A file cannot be read or written."""
