"""Every Python example in the docs runs as it is written, and a comment after a `print` is what that prints.

Every link leads somewhere, and every command takes the flags that a page gives it.
"""

import json
import re
import shlex
from pathlib import Path
from textwrap import dedent

import pytest
from datasets import Dataset
from trl import GRPOConfig

from support.serving import serving
from support.tiny_models import save_tiny_model
from support.toy_task import problems, save_problems
from tinyv.cli import COMMANDS, main
from tinyv.data.named_sets import NAMED_SETS
from tinyv.judge.card import JudgeCard
from tinyv.judge.self_test import NON_ANSWERS, SELF_TEST_PAIRS
from tinyv.records import read_verdicts

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(r"^ *```py(?:thon)?\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
PROMISED_OUTPUT = re.compile(r"^ *print\(.*\)  # (.*)$", re.MULTILINE)
POLICY_ON_THE_HUB = re.compile(r"\b(?:Qwen|HuggingFaceTB)/[\w.-]+")
JUDGE_ON_THE_HUB = re.compile(r"\bzhangchenxu/[\w.-]+")
ROW = {"question": "What is 3 times 4?", "reference": "12", "response": r"It is \boxed{12}."}
SMALL_RUN = {"use_cpu": True, "bf16": False, "use_vllm": False, "max_steps": 1, "max_completion_length": 4}


def examples():
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for number, match in enumerate(EXAMPLE.finditer(text), 1):
            # Blank lines in front, so that a traceback gives the line on the page.
            code = "\n" * text.count("\n", 0, match.start(1)) + dedent(match[1])
            yield pytest.param(page, code, id=f"{page.name}-{number}")


def commands(page):
    """The words after `tinyv`, in each line of shell that starts with it."""
    shell = "".join(re.findall(r"```bash\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)).replace("\\\n", "")
    return [shlex.split(line, comments=True) for line in re.findall(r"^ *tinyv (.*)", shell, re.MULTILINE)]


@pytest.fixture(scope="module")
def tiny_judge(tmp_path_factory):
    """It knows the self-test by heart."""
    replies = [(f"{pair.reference}:{pair.answer}", str(label)) for pair, label in SELF_TEST_PAIRS]
    replies += [(f"{pair.reference}:{pair.answer}", "False") for pair in NON_ANSWERS]
    folder = save_tiny_model(tmp_path_factory.mktemp("judge"), lessons=replies)
    JudgeCard("{{GROUND_TRUTH_ANSWER}}:{{MODEL_ANSWER}}", reply_tokens=4).save(folder)
    return folder


@pytest.fixture
def readers_folder(tmp_path, monkeypatch, tiny_model, tiny_judge):
    """An offline working folder with what the examples name. A folder wins over the hub id of the same name."""
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    for pattern, model in ((POLICY_ON_THE_HUB, tiny_model), (JUDGE_ON_THE_HUB, tiny_judge)):
        for name in set(pattern.findall(text)):
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).symlink_to(model)
    save_problems(tmp_path / "my-problems.jsonl", problems(32))
    # 142 is the reference of AMC's first problem.
    Dataset.from_list(problems(2, reference="142")).to_parquet(tmp_path / "amc.parquet")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TINYV_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")


@pytest.fixture
def small_runs(monkeypatch):
    check = GRPOConfig.__post_init__

    def shrink_and_check(config):
        vars(config).update(SMALL_RUN)
        check(config)

    monkeypatch.setattr(GRPOConfig, "__post_init__", shrink_and_check)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_pages_that_code_and_recipes_name_exist():
    folders = ("tinyv", "eval", "trainer", "recipes", "accelerate_configs", "benchmarks")
    files = [path for name in folders for path in (ROOT / name).rglob("*") if path.suffix in (".py", ".yaml", ".html")]
    named = {page for path in files for page in re.findall(r"docs/[\w-]+\.md", path.read_text(encoding="utf-8"))}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_every_command_takes_its_flags(monkeypatch):
    parsed = []
    for module, _ in COMMANDS.values():
        monkeypatch.setattr(f"{module}.run", parsed.append)
    written = [words for page in PAGES for words in commands(page)]
    for words in written:
        assert main(words) == 0, words
    assert len(parsed) == len(written) > 0


def test_the_data_page_names_every_set():
    page = (ROOT / "docs/data.md").read_text(encoding="utf-8")
    assert [name for name in NAMED_SETS if f"`{name}`" not in page] == []


@pytest.mark.usefixtures("readers_folder")
def test_a_file_is_graded_as_the_verifiers_page_says():
    Path("completions.jsonl").write_text(json.dumps(ROW))
    assert main(commands(ROOT / "docs/verifier.md")[0]) == 0
    assert json.loads(Path("verdicts.jsonl").read_text()).items() >= (ROW | {"reward": 1, "answer": "12"}).items()


@pytest.mark.usefixtures("readers_folder")
def test_the_server_starts_as_its_page_says():
    command, *flags = commands(ROOT / "docs/other-trainers.md")[0]
    assert command == "serve"
    with serving(*flags, "--port", 0) as server:
        assert server.ask("/verify", ROW)[1]["reward"] == 1
    assert [each.verdict.answer for each in read_verdicts("runs/served")] == ["12"]


def test_the_scan_misses_no_example():
    fences = sum(page.read_text(encoding="utf-8").lower().count("```py") for page in PAGES)
    assert len(list(examples())) == fences > 0


@pytest.mark.usefixtures("readers_folder", "small_runs")
@pytest.mark.parametrize(("page", "code"), list(examples()))
def test_an_example_runs_and_prints_what_it_says(page, code, capsys):
    exec(compile(code, page, "exec"), {"__name__": "__main__"})
    printed = capsys.readouterr().out.splitlines()
    for promised in PROMISED_OUTPUT.findall(code):
        assert promised in printed
