class TinyVError(ValueError):
    """Something that the user can put right. The command line prints the message without a traceback."""


class JudgeError(TinyVError):
    """The judge could not be started, failed its self-test, or stopped answering."""
