"""The public surface as plain data, read as a user could: by importing, and from `--help`."""

import dataclasses
import importlib
import inspect
import os
import re
from unittest.mock import patch

from compat.scenario import tinyv

WITH_ALL = ("tinyv", "tinyv.extraction", "tinyv.rules", "tinyv_eval", "tinyv_eval.report", "tinyv_trl")
NAMED_IN_THE_DOCS = ("tinyv.verl", "tinyv_eval.hacking", "tinyv_eval.statistics")
REQUIRED = "<required>"


def public_names():
    names = [f"{module}:{name}" for module in WITH_ALL for name in importlib.import_module(module).__all__]
    for module in NAMED_IN_THE_DOCS:
        for name, value in vars(importlib.import_module(module)).items():
            if not name.startswith("_") and callable(value) and value.__module__ == module:
                names.append(f"{module}:{name}")
    return [*names, "tinyv_eval.audit:audit"]


def describe(value):
    if not inspect.isclass(value):
        return {"parameters": parameters(value)} if callable(value) else {}
    ours = [base for base in value.__mro__ if base.__module__.startswith("tinyv")]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    special = ("__call__", "__enter__", "__exit__")
    members = {name: getattr(value, name, None) for name in sorted(names) if name[0] != "_" or name in special}
    return {
        "bases": [base.__name__ for base in value.__mro__[1:] if _is_promised(base)],
        "parameters": [] if issubclass(value, Exception) else parameters(value),
        "methods": {name: parameters(member) for name, member in members.items() if inspect.isroutine(member)},
        "attributes": [name for name, member in members.items() if not inspect.isroutine(member)],
    }


def _is_promised(base):
    return base.__name__ in ("TinyVError", "Exception", "ValueError", "tuple", "GRPOConfig", "GRPOTrainer")


def parameters(function):
    """Each as "kind name default". A config's two hundred fields are given by keyword, so their order is free."""
    if inspect.isclass(function) and any(base.__name__ == "TrainingArguments" for base in function.__mro__):
        return [f"keyword_only {each.name} {_default(each)!r}" for each in dataclasses.fields(function) if each.init]
    return [
        f"{each.kind.name.lower()} {each.name} {REQUIRED if each.default is each.empty else repr(each.default)}"
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]


def _default(field):
    default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    return getattr(default, "value", default)


def commands():
    listing = tinyv("--help").partition("commands:\n")[2].partition("\n\n")[0]
    return [re.split(r"\s{2,}", line.strip())[0] for line in listing.splitlines()]


def flags(command):
    """For each flag: how many words it takes (2 stands for several), whether it is required, and a plain default."""
    with patch.dict(os.environ, COLUMNS="2000", NO_COLOR="1"):
        text = tinyv(*command.split(), "--help")
    usage = text.partition("\n\n")[0]
    listing = re.split(r"^(?:options|positional arguments):$", text, maxsplit=1, flags=re.MULTILINE)[1]
    found = {}
    for flag, words, explanation in re.findall(r"^  (--[\w-]+)((?: \S+)*)(.*(?:\n {3,}.*)*)", listing, re.MULTILINE):
        least, most = int(bool(words) and not words.startswith(" [")), 2 if "..." in words else int(bool(words))
        default = re.search(r"Default: ([\w./* -]+)\.$", explanation.strip())
        found[flag.replace("-", "_")[2:]] = {
            "words": list(range(least, most + 1)),
            "required": bool(re.search(rf" {flag}\b", usage)),
            "default": default and default[1],
        }
    return found
