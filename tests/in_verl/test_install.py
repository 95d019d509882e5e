"""`pip install ./verifier`, as `make test-verl` has just run it in an environment with verl."""

import subprocess
import sys
import tomllib
from importlib.metadata import distribution, version
from pathlib import Path

import tinyv
from tinyv.cli import main

ROOT = Path(__file__).parents[2]


def pip(*words):
    return subprocess.run([sys.executable, "-m", "pip", *words], capture_output=True, text=True)


def test_none_of_verls_packages_has_changed():
    before = set(Path(sys.prefix, "installed").read_text().splitlines())
    assert "verl==0.9.1" in before
    assert before - set(pip("freeze").stdout.splitlines()) == set()
    assert (checked := pip("check")).returncode == 0, checked.stdout


def test_it_is_the_whole_verifier_of_this_release_and_no_more():
    assert Path(tinyv.__file__).is_relative_to(sys.prefix)
    source = {path.relative_to(ROOT).as_posix() for path in (ROOT / "tinyv").rglob("[!.]*") if path.is_file()}
    installed = {str(path) for path in distribution("tinyv").files if ".dist-info" not in str(path)}
    assert {name for name in installed ^ source if "__pycache__" not in name} == {"../../../bin/tinyv"}
    assert version("tinyv") == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"] + "+verifier"


def test_verify_reads_verls_dumps_and_the_other_commands_say_what_is_missing(tmp_path, capsys):
    dump, out = ROOT / "tests/verifier/data/published/verl-dump.jsonl", tmp_path / "verdicts.jsonl"
    assert main(["verify", str(dump), "--out", str(out)]) == 0
    assert out.read_text().count('"correct": true') == 3
    for command in ("train", "eval"):
        assert main([command]) == 1
        assert "Only the verifier is installed" in capsys.readouterr().err
