"""An option is declared once, as a dataclass field. Its flag, recipe key, Python keyword and checks follow."""

import argparse
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import MISSING, Field, dataclass, field, fields
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple, Self, get_type_hints

from tinyv.runtime.option_values import members, typed_value
from tinyv.types import TinyVError


class Range(NamedTuple):
    allows: Callable[[float], bool]
    words: str

    def check(self, name: str, value: float | None) -> None:
        if value is not None and not self.allows(value):
            raise TinyVError(f"{name} is {value}, and must be {self.words}.")


SHARE = Range(lambda x: 0 <= x <= 1, "from 0 to 1")
SHARE_BELOW_ONE = Range(lambda x: 0 <= x < 1, "a fraction below 1, such as 0.02 for 2%")
POSITIVE = Range(lambda x: x > 0, "more than 0")
NOT_NEGATIVE = Range(lambda x: x >= 0, "0 or more")
COUNT = Range(lambda x: x >= 1, "a whole number of at least 1")


def up_to(most: float) -> Range:
    return Range(lambda x: 0 < x <= most, f"more than 0 and at most {most}")


def option(
    default: Any,
    help: str,
    within: Range | None = None,
    *,
    operational: bool = False,
    for_judge: bool = False,
    **flag: Any,
) -> Any:
    """Declare an option. Saved work that lacks it counts as made with `default`, unless `WHEN_ABSENT` has it.

    Args:
        operational: It changes how the work is carried out and not its result, so it may change on a resume.
        for_judge: It does nothing without a judge.
        flag: For argparse, where the type does not say it all.
    """
    traits = {"help": help, "within": within, "operational": operational, "for_judge": for_judge, "flag": flag}
    if isinstance(default, list | dict):
        return field(default_factory=lambda: copy(default), metadata=traits)
    return field(default=default, metadata=traits)


@dataclass
class Options:
    """Declared options, which get their types and are checked as the object is made."""

    def __post_init__(self) -> None:
        kind: type = type(self)
        for each in declared(kind):
            within, raw = each.metadata["within"], getattr(self, each.name)
            value = typed_value(each.name, raw, option_types(kind)[each.name], within and within.words)
            if within:
                within.check(each.name, value)
            setattr(self, each.name, value)

    @classmethod
    def of(cls, source: object) -> Self:
        """The options among the attributes of parsed flags, or the entries of a mapping."""
        given = source if isinstance(source, Mapping) else vars(source)
        return cls(**{each.name: given[each.name] for each in fields(cls) if each.name in given})


def declared(kind: type) -> list[Field[Any]]:
    """Without the fields that come from a library's class."""
    return [each for each in fields(kind) if "within" in each.metadata]


@cache
def option_types(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {each.name: hints[each.name] for each in fields(kind) if each.init}


def defaults(*kinds: type) -> dict[str, Any]:
    found = [each for kind in kinds for each in fields(kind) if each.init]
    return {each.name: each.default if each.default_factory is MISSING else each.default_factory() for each in found}


def from_keywords(given: Mapping[str, Any], *kinds: type[Options]) -> list[Any]:
    """One instance of each kind, from keywords that must all belong to one of them."""
    check_names(given, defaults(*kinds))
    return [kind.of(given) for kind in kinds]


def check_names(given: Iterable[str], known: Iterable[str], complaint: str = "There is no option") -> None:
    for name in sorted(set(given) - set(known)):
        raise TinyVError(f"{complaint} {name!r}.{suggestion(name, known)}")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence with the nearest name, if one is near."""
    return "".join(f" Did you mean {match!r}?" for match in get_close_matches(name.lower(), list(known), 1, 0.75))


def add_flags(parser: argparse.ArgumentParser, *kinds: type) -> None:
    """The flags' values stay text until `kind.of(args)` reads them."""
    for kind in kinds:
        group = parser.add_argument_group(str(kind.__doc__).partition("\n")[0].rstrip("."))
        for each in declared(kind):
            default, allowed = defaults(kind)[each.name], members(option_types(kind)[each.name]).values()
            shown = " ".join(map(str, default)) if isinstance(default, list) else default
            flag: dict[str, Any] = {"default": default, "metavar": each.name.rpartition("_")[2].upper()}
            flag |= {"nargs": "?", "const": True} if bool in allowed else {"nargs": "+"} if list in allowed else {}
            flag["help"] = each.metadata["help"].replace("%", "%%") + f" Default: {shown}." * (shown not in (None, ""))
            group.add_argument(f"--{each.name}", **flag | each.metadata["flag"])
