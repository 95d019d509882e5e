from dataclasses import dataclass

from tinyv.runtime.declarations import COUNT, NOT_NEGATIVE, Options, option


@dataclass
class AuditOptions(Options):
    """The audit."""

    judge: list[list[str]] = option(
        [],
        "A judge, run here or served at URL. Repeat it for several. --verifier_model names one too.",
        action="append",
        metavar=("MODEL", "URL"),
    )
    teacher: list[list[str]] = option(
        [],
        "A larger model on an OpenAI-compatible server. Repeat it for several.",
        action="append",
        metavar=("MODEL URL", "KEY_VARIABLE"),
    )
    corrections: list[str] = option(
        [], "Your own labels, such as a sheet from `tinyv review`. They outrank any auditor's.", metavar="FILE"
    )
    check_accepted: int = option(0, "Also check N accepted responses, drawn at random.", NOT_NEGATIVE, metavar="N")
    max_groups: int | None = option(None, "Audit only N groups of responses, drawn at random.", COUNT, metavar="N")
    concurrency: int = option(16, "Requests to a server at one time.", COUNT, metavar="N")
    teacher_max_tokens: int = option(4096, "A teacher's longest reply.", COUNT, metavar="N")
