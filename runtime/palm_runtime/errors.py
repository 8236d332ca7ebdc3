"""Everything that palmedge raises on bad input is a PalmError."""


class PalmError(Exception):
    """Bad input. The message names the file, what is wrong and what to do."""


class OptionError(PalmError, ValueError):
    """An option or setting that is unknown, missing or out of range."""


class ImageError(PalmError):
    """A picture that cannot be read."""


class FrameError(PalmError, ValueError):
    """A camera buffer that does not match its description."""


class BundleError(PalmError):
    """A bundle that cannot be used."""


class DamagedError(BundleError):
    """A file that is truncated, altered, or not of this format at all."""


class TooLargeError(BundleError):
    """A file past one of the format's limits."""


class VersionError(BundleError):
    """A file in a version of the format that this palmedge does not read."""
