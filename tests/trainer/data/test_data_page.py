import re
import shlex
from pathlib import Path

from tinyv.cli import main

PAGE = Path(__file__).parents[3] / "docs/data.md"


def test_the_first_command_reads_the_pages_file_and_finds_a_leak(tiny_model, tmp_path, monkeypatch, capsys):
    from datasets import Dataset

    rows, command = re.findall(r"```(?:csv|bash)\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[:2]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TINYV_DATA_DIR", str(tmp_path))
    Path("problems.csv").write_text(rows)
    Dataset.from_list([{"problem": r"Simplify \sqrt{12}", "answer": r"2\sqrt3"}]).to_parquet("math500.parquet")
    words = shlex.split(re.sub(r"Qwen/\S+", str(tiny_model), command).replace("\\\n", ""))
    assert main(words[1:]) == 0
    printed = capsys.readouterr().out
    assert "Find the remainder when 1025" in printed
    assert "1 of the training problems are in the validation benchmarks (math500: 1). decontaminate drops" in printed
