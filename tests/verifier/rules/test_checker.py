"""Workers, limits and users' own rules."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tinyv.rules import Case, RuleChecker, RuleResult, check_rule_name
from tinyv.rules.pool import default_worker_count
from tinyv.types import TinyVError

USER_RULES = """
import os, pathlib, sys, time

def check(reference, answer):
    print("noise on standard output")
    if answer == "spin":
        pathlib.Path(reference).write_text(str(os.getpid()))
        9 ** 9 ** 9
    if answer == "hog":
        bytearray(2 << 30)
    if answer.startswith("sleep"):
        time.sleep(float(answer.split()[1]))
    if answer == "log":
        with open(reference, "a") as log:
            log.write("called\\n")
    if answer == "crash":
        os._exit(3)
    if answer == "raise":
        1 / 0
    return {"number": 1.0, "word": "different"}.get(answer, reference == answer)

def one_argument(answer): ...
"""


def case(reference, answer):
    return Case("", reference, answer, "")


def workers():
    children = [child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]
    return {child.pid for child in children if "tinyv.rules.worker" in " ".join(child.cmdline())}


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "my_rules.py").write_text(USER_RULES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "my_rules", raising=False)
    return tmp_path


@pytest.fixture
def own_rule(folder):
    checker = RuleChecker("my_rules:check", workers=1, timeout=0.2, cache_size=2)
    yield checker
    checker.close()


@pytest.fixture(scope="module")
def math_checker():
    checker = RuleChecker(workers=2)
    yield checker
    checker.close()


def test_easy_cases_start_no_worker():
    before, checker = workers(), RuleChecker()
    cases = [case("1/2", "0.5"), case("41", "42"), case("x", None), case("x+1", "x + 1"), case("1", "(" * 99)]
    assert [(result.outcome, result.reason) for result in checker.check(cases)] == [
        ("equal", "same_value"),
        ("different", "other_value"),
        (None, "no_answer"),
        ("equal", "same_text"),
        ("different", "too_long"),
    ]
    assert workers() <= before


def test_several_threads_at_once(math_checker):
    def check(n):
        return math_checker.check([case(f"{n}x", "+".join(["x"] * k)) for k in range(2, 6)])

    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(check, range(2, 6)))
    assert [[result.outcome for result in row].index("equal") for row in results] == [0, 1, 2, 3]
    # Workers outlive the threads that first needed them.
    assert math_checker.check([case("2y", "y+y")]) == [RuleResult("equal", reason="same_value")]


def test_huge_values_get_a_verdict_without_a_time_out(math_checker):
    answers = ["9^{9^{9^9}}", "9**9**9**9", "(10^{10})!", "((9!)!)!", "1E99999999", r"\binom{10^9}{10^8}", "{" * 5000]
    answers += ["(x+1)^{99999999}", r"\lfloor 10^{10^9}\pi \rfloor", r"\sum_{k=1}^{10^{12}} k^k", r"\sin(10^{10^8})"]
    for result in math_checker.check([case("3", answer) for answer in answers]):
        assert result.outcome != "equal"
        assert result.reason not in ("timeout", "rule_error")


@pytest.mark.parametrize("rule", ["math", "math_verify", "prime"])
def test_answers_are_never_run(rule, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    answers = [code, rf"\text{{{code}}}", rf"\gcd(\text{{{code}}}, 2)", rf"[{code}, 1]", rf"\pi*{code}", r"\sqrt{4}+1"]
    before, checker = workers(), RuleChecker(rule, workers=1)
    results = checker.check([Case("", r"1+\sqrt{4}", answer, rf"\boxed{{{answer}}}") for answer in answers])
    (worker,) = workers() - before
    assert not any("libtorch" in region.path for region in psutil.Process(worker).memory_maps())
    checker.close()
    assert [result.outcome == "equal" for result in results] == [False] * 5 + [True]
    assert not (tmp_path / "ran").exists()
    assert has_ended(worker)


def test_sympy_runs_no_text_in_a_worker(monkeypatch):
    import sympy

    from tinyv.rules.no_eval import forbid_eval, sympy_parser

    monkeypatch.setattr(sympy_parser, "eval_expr", sympy_parser.eval_expr)
    assert sympy.sympify("1 + 1") == 2
    forbid_eval()
    assert sympy.Number("-2.5") == -2.5
    with pytest.raises(ValueError, match="never evaluated"):
        sympy.sympify("1 + 1")


def test_own_rule_and_its_limits(own_rule):
    answers = ["a", "b", "word", "spin", "hog", "sleep 0.4", "sleep 99", "a "]
    timed_out = RuleResult("undecided", timed_out=True, reason="timeout")
    equal = RuleResult("equal", reason="match")
    different, undecided = (RuleResult(outcome, reason="mismatch") for outcome in ("different", "undecided"))
    # The limit is on CPU time, so a short wait is no time-out.
    expected = [equal, undecided, different, timed_out, timed_out, undecided, timed_out, undecided]
    assert own_rule.check([case("a", answer) for answer in answers]) == expected


@pytest.mark.parametrize(
    ("answer", "message"), [("raise", "ZeroDivisionError"), ("number", "returned 1.0"), ("crash", "status 3")]
)
def test_own_rule_fails_loudly(own_rule, answer, message):
    with pytest.raises(TinyVError, match=message):
        own_rule.check([case("a", answer)])
    assert own_rule.check([case("a", "a")])[0].outcome == "equal"


def test_each_distinct_case_is_checked_once_while_it_is_cached(own_rule, folder):
    own_rule.check([case("log", "log")] * 3)
    own_rule.check([case("log", "log")])
    assert (folder / "log").read_text().count("called") == 1
    own_rule.check([case("a", "b"), case("a", "c")])
    own_rule.check([case("log", "log")])
    assert (folder / "log").read_text().count("called") == 2


def test_a_killed_worker_costs_no_verdict(own_rule):
    before = workers()
    own_rule.check([case("a", "b")])
    (worker,) = workers() - before
    os.kill(worker, signal.SIGKILL)
    assert own_rule.check([case("a", "a")])[0].outcome == "equal"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("maths", "Unknown rule"),
        ("absent:check", "No module named"),
        ("my_rules:absent", "no function absent"),
        ("my_rules:one_argument", "must take"),
        ("__main__:check", "module of its own"),
    ],
)
def test_bad_name(folder, name, message):
    with pytest.raises(TinyVError, match=message):
        check_rule_name(name)


def test_workers_that_cannot_start_are_an_error(own_rule, folder):
    (folder / "my_rules.py").write_text("raise ImportError('broken install')")
    with pytest.raises(TinyVError, match=r"Can't start a worker.*broken install"):
        own_rule.check([case("a", "a")])


def test_ranks_share_the_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(32))
    for ranks, count in [("1", 8), ("8", 4), ("64", 1)]:
        monkeypatch.setenv("LOCAL_WORLD_SIZE", ranks)
        assert default_worker_count() == count


def test_a_script_without_a_main_guard_runs_once(folder):
    script = """
import sys
from tinyv.rules import Case, RuleChecker
checker = RuleChecker()
print(checker.check([Case("", "2x", "x+x", "")])[0].outcome, "sympy" in sys.modules)
"""
    (folder / "script.py").write_text(script)
    run = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert (run.stdout, run.stderr) == ("equal False\n", "")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_busy_worker_ends_with_its_parent(folder, number):
    script = """
import signal, sys
from tinyv.rules import Case, RuleChecker
signal.signal(signal.SIGINT, lambda *_: sys.exit(130))
RuleChecker("my_rules:check", timeout=600).check([Case("", "pid", "spin", "")])
"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, start_new_session=True) as parent:
        wait_for(lambda: (folder / "pid").exists() and (folder / "pid").read_text())
        os.killpg(parent.pid, number)
        wait_for(lambda: has_ended(int((folder / "pid").read_text())))
        assert b"Traceback" not in parent.stderr.read()
