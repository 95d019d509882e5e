import re
import shlex
import shutil
from pathlib import Path

from support.stand_in import write_sums
from tinyv.cli import main
from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.runtime.storage import write_document

PAGE = (Path(__file__).parents[2] / "docs/evaluation.md").read_text(encoding="utf-8")


def test_the_commands_of_the_page_run_in_order(tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tinyv_eval.engines.policy.PAPER_MAX_TOKENS", 2)
    shutil.copytree(tiny_model, "Qwen/Qwen2.5-7B")
    write_document(shutil.copytree(tiny_model, Path("runs/tinyv/checkpoint-1")) / POLICY_FILE, {"step": 1})
    files = {name: write_sums(Path(f"{name}.jsonl"), 2) for name in ("math500", "amc")}
    commands = [line for block in re.findall(r"```bash\n(.*?)```", PAGE, re.DOTALL) for line in block.splitlines()]
    for command in commands:
        assert main([files.get(word, word) for word in shlex.split(command)[1:]]) == 0, command
    assert all(Path(name).exists() for name in ("tables/main/table.tex", "report.html", "evals/base-prime/results.md"))
