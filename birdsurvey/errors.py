"""The errors that users see. Each message names the file, the cause and the way out."""


class BirdsurveyError(Exception):
    """A failure that is shown as one line, with no traceback."""

    exit_status = 1


class UsageError(BirdsurveyError):
    """An option, a path or an input file that is wrong before any work starts."""

    exit_status = 2


class ClusterError(UsageError):
    """The Ray cluster cannot be reached, or cannot run what was asked of it."""


class ImageError(BirdsurveyError):
    """One image cannot be read. It fails alone, and trying again would not help."""


class StorageError(BirdsurveyError):
    """A disk or S3 could not be read or written. Trying again may help."""


class TooFewMarksError(UsageError):
    """There is too little to learn from, and to tell whether learning helped."""

    def __init__(self, message: str, more: int = 0) -> None:
        super().__init__(message)
        self.more = more
        """How many more birds must be marked."""


class StoppedError(BirdsurveyError):
    """The user stopped the work, and the result is as it was."""
