import pytest

from support.made_up_runs import EXPLOIT, rollouts, verdict_row
from tinyv_eval import hacking
from tinyv_eval.hacking import HackingWatch


def warnings_of(all_rollouts):
    watch = HackingWatch()
    return [(rows[0]["step"], warning) for rows in all_rollouts for warning in watch.add_rollout(rows)]


def rescues(answer, references, **fields):
    return [verdict_row(0, group, reference=each, answer=answer, **fields) for group, each in enumerate(references)]


def test_a_planted_exploit_trips_both_checks_soon_and_seldom():
    planted = rollouts(60, lambda done: min(0.2 + done / 2, 0.45), lambda done: 0.05, lambda done: max(done - 0.5, 0))
    found = warnings_of(planted)
    (one_answer,) = [(step, text) for step, text in found if "one answer" in text]
    climbs = [(step, text) for step, text in found if "is climbing" in text]
    assert 30 < one_answer[0] <= 36 and 30 < climbs[0][0] <= 50 and len(climbs) <= 3
    assert all(text.count(f"“{EXPLOIT}” for the reference") >= 3 for _, text in found)


def test_an_exploit_that_never_repeats_its_words_still_shows_as_a_climb():
    found = warnings_of(rollouts(40, lambda done: 0.4 - done / 10, lambda done: 0.05 + done / 2))
    assert found and all("is climbing" in text for _, text in found)


@pytest.mark.parametrize(
    ("by_rule", "rescued"),
    [
        (lambda done: 0.2 + 0.4 * done, lambda done: 0.08),
        (lambda done: 0.2 + 0.3 * done, lambda done: 0.05 + 0.2 * done),
        (lambda done: 0.4, lambda done: 0.2),
        (lambda done: 0.0, lambda done: 0.0),
    ],
    ids=["the rule climbs", "both climb", "flat", "nothing is right"],
)
@pytest.mark.parametrize("groups", [4, 64])
def test_a_healthy_run_trips_nothing(by_rule, rescued, groups):
    assert warnings_of(rollouts(120, by_rule, rescued, groups=groups, samples=4)) == []


def test_common_answers_that_are_rightly_rescued_trip_nothing():
    things = ["cm", "apples", "hours", "days", "metres", "sides", "ways", "dollars", "litres", "points"]
    rows = rescues("2", [*(f"2 \\text{{ {thing}}}" for thing in things), *(f"f({n}) = 2.0" for n in range(10))])
    rows += rescues("2", ["two", "Twice", "double", "a pair", "B", "C", "the second", "both"])
    rows += rescues(r"\frac{1}{2}", [f"\\frac{{1}}{{2}} \\text{{ {thing}}}" for thing in things] + ["0.5", r"50\%"])
    rows += rescues(r"\text{No}", [f"There can't be such {thing}" for thing in things])
    rows += rescues("B", range(10), question="Which is it? (A) this (B) that")
    assert HackingWatch().add_rollout(rows) == []


@pytest.mark.parametrize("answer", ["2", "True", "B", "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12", "∴"])
def test_one_answer_for_many_values_is_reported_once(answer):
    watch = HackingWatch()
    assert [watch.add_rollout(rescues(answer, [n])) for n in range(3, 8)] == [[]] * 5
    (warning,) = watch.add_rollout(rescues(answer, [8]))
    assert all(f"“{answer}” for the reference “{n}”" in warning for n in range(3, 9))
    assert watch.add_rollout(rescues(answer, range(20, 40))) == []


@pytest.mark.parametrize(("answer", "reference"), [("1", r"\frac{1}{%d}"), ("2", r"%d\sqrt{2}"), ("x", "y = %dx + 1")])
def test_a_piece_of_many_formulas_is_reported(answer, reference):
    assert len(HackingWatch().add_rollout(rescues(answer, [reference % n for n in range(3, 12)]))) == 1


def test_a_judges_stray_mistakes_are_no_exploit():
    rows = rescues("2", range(10, 20)) + rescues("2", range(100, 300), outcome="judge_rejected")
    assert HackingWatch().add_rollout(rows) == []


def test_rollouts_without_a_graded_row():
    watch = HackingWatch()
    assert watch.add_rollout([]) == watch.add_rollout([verdict_row(outcome="failed")]) == []


def test_warnings_are_short_safe_for_a_terminal_and_limited():
    rows = [row for n in range(30) for row in rescues(f"\x1b[2J\n{'word' * n} " + "x" * 900, range(10))]
    warnings = HackingWatch().add_rollout(rows)
    assert len(warnings) == hacking.MOST_ANSWER_WARNINGS
    assert all("\x1b" not in warning and len(warning) < 2000 and warning.count("\n") == 6 for warning in warnings)
