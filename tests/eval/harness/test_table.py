import csv
import json
import shutil
from pathlib import Path

import pytest

from support.fake_server import same_digits
from support.stand_in import PLAIN_RULE, five_ways, number, right_below, write_sums
from tinyv.cli import main
from tinyv_eval import evaluate


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def evaluated(chat_server):
    """Each folder has responses of its own, as seeds do."""

    def make(folder, reply=None, sets=(("sums", 4, 0),), **options):
        reply = reply or right_below(2)

        def signed(message, request):
            text = reply(message, request)
            return f"{folder}. {text}" if isinstance(text, str) else text

        files = [write_sums(Path(f"data/{folder}/{name}.jsonl"), count, start) for name, count, start in sets]
        evaluate("m", files, folder, url=chat_server(signed).url, batch_size=4, **options)
        return folder

    return make


@pytest.fixture
def table(capsys):
    """What is printed, with single spaces."""

    def run(*words, status=0):
        capsys.readouterr()
        assert main(["table", *words]) == status
        printed = capsys.readouterr()
        return " ".join((printed.err if status else printed.out).split())

    return run


def edit(folder, part, **values):
    path = Path(folder) / "results.json"
    results = json.loads(path.read_text())
    (results[part] if part else results).update(values)
    path.write_text(json.dumps(results))


def sheet(path="table.csv"):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


def test_cells_are_the_mean_and_deviation_over_seeds_in_every_format(evaluated, table):
    sets = [("small", 8, 0), ("large", 16, 0)]
    a, b = ([evaluated(f"s{limit}", right_below(limit), sets) for limit in arm] for arm in ([2, 3, 4], [6, 8]))
    printed = table("--arm", "Prime", *a, "--arm", "TinyV", *b, "--out", "out")
    assert "Rule only Seeds small large Average" in printed and "With judge" not in printed
    # Every benchmark weighs the same: by problems, the first average would be 25.
    assert "Prime 3 37.5 ± 12.5 18.8 ± 6.2 28.1 ± 9.4 TinyV 2 87.5 ± 17.7 43.8 ± 8.8 65.6 ± 13.3" in printed
    assert "| Prime | 3 | 37.5 ± 12.5 | 18.8 ± 6.2 | 28.1 ± 9.4 |" in Path("out/table.md").read_text()
    assert r"Prime & 3 & 37.5 $\pm$ 12.5 & 18.8 $\pm$ 6.2 & 28.1 $\pm$ 9.4 \\" in Path("out/table.tex").read_text()
    first, second = sheet("out/table.csv")
    assert (first["small mean"], first["small std"], first["small difference"]) == ("37.5", "12.5", "")
    change, low, high = (float(second[f"Average {name}"]) for name in ("difference", "low", "high"))
    assert change == 37.5 and low < 0 < change < high
    assert f"+37.5 ({low:+.1f} to {high:+.1f})" in printed


def test_the_noise_between_seeds_widens_the_interval(evaluated, table):
    limits = {"base": (10, 11), "steady": (30, 31), "erratic": (21, 40)}
    words = []
    for name, arm in limits.items():
        words += ["--arm", name, *(evaluated(f"s{limit}", right_below(limit), [("sums", 40, 0)]) for limit in arm)]
    table(*words, "--out", "table.csv")
    _, steady, erratic = sheet()
    assert steady["sums difference"] == erratic["sums difference"] == "50.0"
    assert float(erratic["sums low"]) < 0 < float(steady["sums low"])


def test_the_paper_takes_the_judge_on_hardverify_alone(evaluated, table, chat_server):
    judged = {"verifier_rule": PLAIN_RULE, "verifier_url": chat_server(same_digits).url}
    folder = evaluated("a", five_ways, [("hardverify", 5, 0), ("sums", 2, 0)], **judged)
    table("--arm", "A", folder, "--out", "table.csv")
    assert [[row[name] for name in ("grading", "hardverify mean", "sums mean", "Average mean")] for row in sheet()] == [
        ["Rule only", "20.0", "50.0", "35.0"],
        ["With judge", "40.0", "100.0", "70.0"],
        ["As in the paper", "40.0", "50.0", "45.0"],
    ]


def test_one_seed_has_no_deviation_and_no_interval(evaluated, table):
    printed = table("--arm", "A", evaluated("a"), "--arm", "B", evaluated("b", right_below(4)), evaluated("c"))
    assert "A 1 50.0 B 2 75.0 ± 35.4" in printed
    assert "B +25.0 With one seed (A) the noise between seeds is unknown" in printed


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"max_tokens": 9}, "were not sampled alike: max_tokens is 4096 and 9"),
        ({"temperature": 0.6}, "temperature is 0.0 and 0.6"),
        ({"verifier_tolerance": 0.01}, "were not graded alike: verifier_tolerance is None and 0.01"),
        ({"limit": 3}, "sums has 4 problems in a and 3 in b, of which 3 have the same"),
        ({"sets": [("sums", 4, 1)]}, "sums has 4 problems in a and 4 in b, of which 3 have the same"),
        ({"sets": [("sums", 4, 0), ("more", 1, 0)]}, "a has the benchmarks sums, and b has sums more"),
    ],
)
def test_what_is_not_comparable_is_refused(evaluated, table, other, message):
    a, b = evaluated("a"), evaluated("b", **other)
    assert message in table("--arm", "A", a, "--arm", "B", b, "--out", "out", status=1)
    assert message in table("--arm", "A", a, b, status=1)
    assert not Path("out").exists()


def test_every_folder_needs_the_same_rule_and_judge(evaluated, table, chat_server):
    judged = evaluated("a", verifier_url=chat_server(same_digits).url)
    assert "verifier_setup is 'addon' and 'rule_only'" in table("--arm", "A", judged, evaluated("b"), status=1)
    moved = evaluated("c", verifier_url=chat_server(same_digits).url, verifier_threshold=0.5, limit=50)
    assert "A 2 50.0 ± 0.0" in table("--arm", "A", judged, moved)
    for part, change, message in [
        ("grading", {"verifier_rule": "prime"}, "verifier_rule is 'math' and 'prime'"),
        ("grading", {"judge_fingerprint": "other"}, "the judges differ"),
        (None, {"threshold": 0.9}, "threshold is 0.5 and 0.9"),
    ]:
        edit(moved, part, **change)
        assert message in table("--arm", "A", judged, "--arm", "B", moved, status=1)


def test_the_decoy_check_sets_graders_apart_only_where_it_refused_something(evaluated, table, chat_server):
    judged = {"verifier_rule": PLAIN_RULE, "verifier_self_test": False}
    for name, judge in {"sound": same_digits, "lenient": lambda *_: 0.9}.items():
        for check in (True, False):
            evaluated(
                f"{name}{check}", five_ways, verifier_url=chat_server(judge).url, verifier_decoy_check=check, **judged
            )
    assert "no decoy check" in table("--arm", "A", "soundTrue", "soundFalse")
    assert "verifier_decoy_check is True and False" in table("--arm", "A", "lenientTrue", "lenientFalse", status=1)


def test_a_prompt_may_differ_between_arms_but_not_between_seeds(evaluated, table):
    a, b = evaluated("a"), evaluated("b", instruction="Be brief.")
    assert "were not prompted alike: instruction is" in table("--arm", "A", a, b, status=1)
    table("--arm", "A", a, "--arm", "B", b, "--out", "table.tex")
    assert "% Between a and b, instruction is" in Path("table.tex").read_text()
    edit(evaluated("c"), None, first_prompt="Today is another day.")
    assert "first_prompt in settings.json differs" in table("--arm", "A", a, "c")


def test_problems_are_paired_by_content_and_sampling_seeds_may_differ(evaluated, table, chat_server):
    a, b = (evaluated(f"s{seed}", right_below(1), temperature=1, seed=seed) for seed in (1, 2))
    rows = [json.loads(line) for line in Path("data/s1/sums.jsonl").read_text().splitlines()]
    Path("sums.jsonl").write_text("".join(json.dumps(row | {"id": 9 - at}) + "\n" for at, row in enumerate(rows)))
    for folder in "cd":
        evaluate("m", ["sums.jsonl"], folder, url=chat_server(right_below(1)).url, temperature=1)
    printed = table("--arm", "A", a, b, "--arm", "B", "c", "d")
    # Paired by id, one problem would be won and one lost, and the interval would be ±65.3.
    assert "B +0.0 (-46.2 to +46.2)" in printed
    assert "the problems of sums differ in order, id" in printed and "In c and d every response is the same" in printed


def test_one_model_does_not_count_twice(evaluated, table):
    a, b = (evaluated(f"s{seed}", temperature=1, seed=seed) for seed in (1, 2))
    Path("link").symlink_to(a)
    assert "is given twice" in table("--arm", "A", a, f"./{a}/", status=1)
    assert "is given twice" in table("--arm", "A", a, "--arm", "B", b, "link", status=1)
    for folder in (a, b):
        edit(folder, "model", weights="same")
    assert "their spread is that of sampling, not of training" in table("--arm", "A", a, b)
    assert "one model with one sampling seed" in table("--arm", "A", a, shutil.copytree(a, "copy"), status=1)


def test_a_curve_counts_with_its_last_checkpoint(evaluated, table):
    for run in "ab":
        for step in (2, 10):
            edit(evaluated(f"{run}/checkpoint-{step}", right_below(step)), None, run=run)
    printed = table("--arm", "A", "a", "b")
    assert "Steps: 10 for A." in printed and "A 2 100.0 ± 0.0" in printed
    assert "two checkpoints of the run a" in table("--arm", "A", "a/checkpoint-2", "a/checkpoint-10", status=1)
    Path("b/checkpoint-10/results.json").unlink()
    assert "b/checkpoint-10 is unfinished" in table("--arm", "A", "a", "b", status=1)
    shutil.rmtree("b/checkpoint-10")
    assert "end at different steps" in table("--arm", "A", "a", "b", status=1)
    assert "Steps: 2, 10 for A." in table("--arm", "A", "a/checkpoint-10", "b/checkpoint-2")


def test_ungraded_samples_make_a_lower_bound_and_a_wider_interval(evaluated, table, chat_server):
    def failing_on_one(message, request):
        return 500 if "2 in all" in message else same_digits(message, request)

    def wordy(message, request):
        return five_ways(message, request) if number(message) == 1 else "\\boxed{999}"

    options = {"sets": [("sums", 10, 0)], "verifier_url": chat_server(failing_on_one).url, "verifier_rule": PLAIN_RULE}
    a = [evaluated(name, right_below(0), **options) for name in "ab"]
    printed = table("--arm", "A", *a, "--arm", "B", *(evaluated(x, wordy, **options) for x in "cd"), "--out", "t.csv")
    assert "B 2 0.0 ± 0.0" in printed and "B 2 ≥ 0.0 ± 0.0" in printed and "In c, 1 of the samples could not" in printed
    _, by_rule, _, judged = sheet("t.csv")
    assert (by_rule["sums ungraded"], judged["sums ungraded"], judged["sums low"]) == (
        "0.0",
        "10.0",
        by_rule["sums low"],
    )
    assert float(judged["sums high"]) == pytest.approx(float(by_rule["sums high"]) + 10)


@pytest.mark.parametrize(
    ("name", "in_markdown", "in_latex", "in_csv"),
    [
        ("no_kl & 5% #1", "no_kl & 5% #1", r"no\_kl \& 5\% \#1", "no_kl & 5% #1"),
        (r"\input{x}", r"\\input{x}", r"\textbackslash{}input\{x\}", r"'\input{x}"),
        ("[a]|*b*", r"\[a\]\|\*b\*", r"{[}a{]}\textbar{}{*}b{*}", "'[a]|*b*"),
        ("=1+1", "=1+1", "=1+1", "'=1+1"),
        ("a;@b, c", "a;@b, c", "a;@b, c", "'a;'@b, c"),
        ("1/2", "1/2", "1/2", "'1/2"),
        ("β≥$1--2", r"β≥\$1--2", r"$\beta$$\geq$\$1-{}-2", "β≥$1--2"),
        ("a~b~&lt;", r"a\~b\~\&lt;", r"a\textasciitilde{}b\textasciitilde{}\&lt;", "a~b~&lt;"),
    ],
)
def test_a_name_stays_text(evaluated, table, name, in_markdown, in_latex, in_csv):
    table("--arm", name, evaluated("a"), "--out", "out")
    assert f"\n| {in_markdown} | 1 | 50.0 |\n" in Path("out/table.md").read_text()
    assert f"\n{in_latex} & 1 & 50.0 \\\\\n" in Path("out/table.tex").read_text()
    assert sheet("out/table.csv")[0]["arm"] == in_csv


def test_mistakes_in_the_command_are_named(evaluated, table):
    a, b = evaluated("a"), evaluated("b")
    for words, message in [
        (["A"], "takes a name and then a folder"),
        ([a, b], "takes the arm's name first"),
        (["A", a, "--arm", "A", b], "Two arms are named 'A'"),
        (["A\nB", a], "one line of text"),
        (["A", "none"], "not the folder of an evaluation"),
        (["A", a, "--out", "table.xlsx"], "must be a folder or end in .md, .csv, .tex"),
        (["A", a, "--out", "a/results.md"], "belongs to an evaluation"),
    ]:
        assert message in table("--arm", *words, status=1)
    assert "a 1 50.0" in table("--arm", a, a)
    Path("a/samples.jsonl").unlink()
    assert "lacks samples of sums" in table("--arm", "A", a, status=1)
