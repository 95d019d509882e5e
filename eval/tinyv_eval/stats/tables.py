"""Results and comparisons as tables and sentences, for the terminal, Markdown and the report alike."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tinyv.options import VerifierOptions
from tinyv_eval.provenance import Provenance

# A sentence, or a table whose first row is its header.
Block = str | list[list[str]]

AVERAGE = "Macro average"
JUDGED_MEASURES = {"rule_accuracy": "Rule only", "accuracy": "With judge"}


def result_blocks(results: Mapping[str, Any]) -> list[Block]:
    saved, rows, judged = Provenance.of(results), with_average(results), has_judge(results)
    heading = f"{saved.model.name}: {settings_in_words(results)}. Percentages, with 95% intervals."
    blocks: list[Block] = [heading, _scores_table(rows, saved.generation.samples, judged)]
    for prefix, who in [("rule_", "Rule only"), ("", "With judge")] if judged else [("", "Benchmark")]:
        for kind in ("pass", "maj"):
            if names := [name for name in results["macro_average"] if name.startswith(f"{prefix}{kind}@")]:
                header = [who, *(name.removeprefix(prefix) for name in names)]
                blocks.append([header, *([key, *(percent(row[name]) for name in names)] for key, row in rows.items())])
    if reasons := results["macro_average"].get("reasons"):
        blocks.append(f"Samples by reason: {', '.join(f'{count:,} {reason}' for reason, count in reasons.items())}.")
    for name, data in saved.data.items():
        if "rows" in data:
            each = results["benchmarks"][name]["samples"] / data["problems"]
            blocks.append(f"{name} repeats its rows: it is {data['problems']} problems with {each:.4g} samples each.")
    if "curve" in results:
        blocks += _curve_tables(results["curve"], judged)
    if ungraded := results["macro_average"]["ungraded_samples"]:
        blocks.append(
            f"{ungraded} of the samples could not be graded, and are counted as neither right nor wrong: "
            "a score with ≥ is a lower bound. Run the same command again to retry failed requests and judgements."
        )
    return blocks


def with_average(results: Mapping[str, Any]) -> dict[str, Any]:
    return results["benchmarks"] | ({AVERAGE: results["macro_average"]} if len(results["benchmarks"]) > 1 else {})


def has_judge(results: Mapping[str, Any]) -> bool:
    return Provenance.of(results).grader.options.uses_judge


def settings_in_words(results: Mapping[str, Any], of_one_model: bool = True) -> str:
    """The seed and the engine may differ between the models of a table."""
    saved = Provenance.of(results)
    generation, options = saved.generation, saved.grader.options
    parts = ["greedy"]
    if generation.temperature:
        parts = [f"{generation.samples} per problem at temperature {generation.temperature:g}"]
        parts += [f"top-p {generation.top_p:g}"]
        parts += [f"top-k {generation.top_k}"] if generation.top_k else []
        parts += [f"min-p {generation.min_p:g}"] if generation.min_p else []
        parts += [f"seed {generation.seed}"] if of_one_model else []
    lowered = token_range(results) != str(generation.max_tokens)
    parts.append(f"up to {token_range(results)} tokens" + f" (no room for {generation.max_tokens})" * lowered)
    parts += [generation.backend] if of_one_model else []
    parts += [f"first {generation.limit} problems only"] if generation.limit else []
    return ", ".join([*parts, grader_in_words(options, saved.grader.threshold)])


def grader_in_words(options: VerifierOptions, threshold: float | None) -> str:
    parts = [f"rule {options.verifier_rule}"]
    parts += [f"tolerance {options.verifier_tolerance:g}"] if options.verifier_tolerance else []
    if options.uses_judge:
        details = [options.effective_setup, *([] if threshold is None else [f"threshold {threshold:g}"])]
        details += [] if options.verifier_decoy_check else ["no decoy check"]
        details += [] if options.verifier_sources == "*" else [f"sources {options.verifier_sources} only"]
        judge = " ".join(filter(None, ["judge", options.verifier_model or options.verifier_url]))
        parts.append(f"{judge} ({', '.join(details)})")
    return ", ".join(parts)


def token_range(results: Mapping[str, Any]) -> str:
    limits = results.get("token_limits") or [Provenance.of(results).generation.max_tokens]
    return "–".join(map(str, dict.fromkeys(limits)))


def difference_tables(comparison: Mapping[str, Any]) -> list[Block]:
    """What a judge adds to one side alone says nothing of the models."""
    judged = [side.upper() for side in "ab" if comparison[side]["judged"]]
    titles = JUDGED_MEASURES if judged else {"accuracy": "Benchmark"}
    one_sided = {"accuracy": f"Only {judged[0]} judged"} if len(judged) == 1 else {}
    header = ["Problems", "A", "B", "B − A (95% interval)", "Finding"]
    rows = with_average(comparison).items()
    return [
        [[title, *header], *(_difference_row(name, row, measure, measure not in one_sided) for name, row in rows)]
        for measure, title in (titles | one_sided).items()
    ]


def comparison_blocks(comparison: Mapping[str, Any], shown: int) -> list[Block]:
    sides = (f"{side.upper()}: {comparison[side]['folder']} ({comparison[side]['model']})" for side in "ab")
    blocks = ["\n".join([*sides, *comparison["notes"]]), *difference_tables(comparison)]
    for name, row in comparison["benchmarks"].items():
        if changed := row["changed"]:
            listed = "" if len(changed) <= shown else f" The first {shown} follow; --show lists more."
            better, worse = row["accuracy"]["better"], row["accuracy"]["worse"]
            blocks.append(f"{name}: B did better on {better} and worse on {worse} of the problems.{listed}")
            blocks.append([["Id", "Question", "Reference", "A", "B"], *map(_change_row, changed[:shown])])
    return blocks


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def with_interval(scores: Mapping[str, Any], measure: str) -> str:
    low, high = scores["intervals"][measure]
    bound = "≥ " if scores["ungraded_samples"] else ""
    return f"{bound}{percent(scores[measure])} ({percent(low)}–{percent(high)})"


def markdown(blocks: Sequence[Block]) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_as_markdown_text, cells))} |"

    def table(rows: list[list[str]]) -> str:
        return "\n".join([line(rows[0]), "|---|" + "---:|" * (len(rows[0]) - 1), *map(line, rows[1:])])

    return "\n\n".join(_as_markdown_text(block) if isinstance(block, str) else table(block) for block in blocks) + "\n"


def plain_text(blocks: Sequence[Block]) -> str:
    def table(rows: list[list[str]]) -> str:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
        return "\n".join("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in lines)

    return "\n\n".join(block if isinstance(block, str) else table(block) for block in blocks)


def one_line(text: str, length: int) -> str:
    """Safe for a terminal: a model's control characters could move the cursor or recolour the screen."""
    visible = " ".join("".join(char if char.isprintable() else " " for char in text[: 4 * length]).split())
    return visible if len(visible) <= length else visible[: length - 1] + "…"


def _scores_table(rows: Mapping[str, Any], samples: int, judged: bool) -> Block:
    at = f" (avg@{samples})" if samples > 1 else ""
    measures = JUDGED_MEASURES if judged else {"accuracy": "Accuracy"}
    shares = {"cut_off": "Cut off", "no_answer": "No answer"}
    rare = {"decoy_refused": "Refused by decoy", "timed_out": "Rule timed out", "ungraded": "Ungraded"}
    shares |= {name: title for name, title in rare.items() if any(row.get(name) for row in rows.values())}
    table = [["Benchmark", "Problems", *(title + at for title in measures.values()), *shares.values()]]
    for name, row in rows.items():
        scores = [with_interval(row, measure) for measure in measures]
        table.append([name, str(row["problems"]), *scores, *(percent(row[share]) for share in shares)])
    return table


def _curve_tables(curve: Sequence[Mapping[str, Any]], judged: bool) -> list[Block]:
    names = list(with_average(curve[0]))
    measures = (
        {"rule_accuracy": "Step (rule only)", "accuracy": "Step (with judge)"} if judged else {"accuracy": "Step"}
    )
    tables: list[Block] = []
    for measure, title in measures.items():
        rows = (
            [str(point["step"]), *(with_interval(with_average(point)[name], measure) for name in names)]
            for point in curve
        )
        tables.append([[title, *names], *rows])
    return tables


def _difference_row(name: str, row: Mapping[str, Any], measure: str, graded_alike: bool) -> list[str]:
    scores = row[measure]
    change, low, high = (f"{100 * value:+.1f}" for value in (scores["difference"], *scores["interval"]))
    finding = "within noise" if scores["within_noise"] else "B is better" if scores["difference"] > 0 else "B is worse"
    finding = finding if graded_alike else "not graded alike"
    shares = [percent(scores["a"]), percent(scores["b"])]
    return [name, str(row.get("problems", "")), *shares, f"{change} ({low} to {high})", finding]


def _change_row(change: Mapping[str, Any]) -> list[str]:
    sides = (
        f"{100 * change[side]['accuracy']:.0f}%: {one_line(change[side]['answer'] or '(none)', 16)}" for side in "ab"
    )
    return [one_line(change["id"], 32), one_line(change["question"], 40), one_line(change["reference"], 16), *sides]


def _as_markdown_text(text: str) -> str:
    return re.sub(r"[\\`*|<>\[\]$~]|&(?=#?\w+;)|(?<!\w)_|_(?!\w)", r"\\\g<0>", text)
