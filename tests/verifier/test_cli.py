import subprocess
import sys

import pytest

from tinyv.cli import COMMANDS, main

HELP_OF_ALL = """
import sys
from contextlib import suppress
from tinyv.cli import COMMANDS, main
for name in ["", *COMMANDS]:
    with suppress(SystemExit):
        main([*name.split(), "--help"])
    print("=====")
print({"torch", "transformers", "trl", "sympy"} & sys.modules.keys())
"""


def test_every_help_has_an_example_and_loads_no_heavy_library():
    printed = subprocess.run([sys.executable, "-c", HELP_OF_ALL], capture_output=True, text=True, check=True).stdout
    *helps, loaded = printed.split("=====")
    assert loaded.strip() == "set()"
    for name, text in zip(["verify", *COMMANDS], helps, strict=True):
        assert f"tinyv {name}" in text.lower().partition("example")[2]


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["verfy"], 2, "'verfy' is not a command"),
        (["judge"], 2, "'judge' is not a command"),
        (["verify", "missing.jsonl", "--out", "out.jsonl"], 1, "missing.jsonl"),
    ],
)
def test_a_mistake_gets_a_message(words, code, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(words) == code
    assert message in capsys.readouterr().err
