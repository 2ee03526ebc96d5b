"""The errors that users are meant to read."""


class ShotrankError(Exception):
    """A fault in the input or the set-up. Its message names the cause and the remedy."""


class NotFoundError(ShotrankError):
    """The named concept, model, video, shot or job does not exist."""


class OutdatedError(ShotrankError):
    """Something rests on an earlier version of an encoder than this machine has."""


class UnreadableMediaError(ShotrankError):
    """A file holds no picture that can be decoded."""


class SourceUnavailableError(ShotrankError):
    """A source cannot be read now, but a later try may succeed.

    Attributes:
        was_seen: It is known to have existed, so its name is not mistyped.
        is_mount: The disk that holds it is not mounted on this machine.
        retry_after_s: The pause that its server asked for; None if no server answered.
    """

    def __init__(
        self,
        message: str,
        *,
        was_seen: bool = False,
        is_mount: bool = False,
        retry_after_s: float | None = None,
    ) -> None:
        super().__init__(message)
        self.was_seen, self.is_mount, self.retry_after_s = was_seen, is_mount, retry_after_s


class ChangedError(SourceUnavailableError):
    """A source changed while it was being read, so that what was read cannot be trusted."""

    def __init__(self) -> None:
        super().__init__("It changed while it was being read.")


class NoAccessError(ShotrankError):
    """This machine cannot find or read a source. If no other can, the source is at fault.

    Attributes:
        may_pass: It is worth a few more tries, as when a file is being replaced.
    """

    def __init__(self, message: str, *, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass


class UnfitWorkerError(ShotrankError):
    """This machine lacks what a job needs, such as an extra or a mount. Another may have it."""


class StorageUnavailableError(ShotrankError):
    """The blob store is full or away. Jobs wait for it, however long that takes."""
