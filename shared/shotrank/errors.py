"""The errors that users are meant to read."""


class ShotrankError(Exception):
    """A fault in the input or the set-up. Its message names the cause and the remedy."""


class NotFoundError(ShotrankError):
    """The named concept, model, video, shot or job does not exist."""


class UnreadableMediaError(ShotrankError):
    """A file holds no picture that can be decoded."""


class SourceUnavailableError(ShotrankError):
    """A source cannot be read now, but a later try may succeed."""


class UnfitWorkerError(ShotrankError):
    """This machine lacks what a job needs, such as an extra or a mount. Another may have it."""


class StorageUnavailableError(ShotrankError):
    """The blob store is full or away. Jobs wait for it, however long that takes."""
