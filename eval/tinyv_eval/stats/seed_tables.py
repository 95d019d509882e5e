"""The tables of `tinyv table`, as blocks of text and as numbers."""

import csv
import io
from collections.abc import Mapping, Sequence

from tinyv.data.sheet import label_cell
from tinyv_eval.stats.seeds import AS_IN_THE_PAPER, Cell, Row
from tinyv_eval.stats.tables import Block, percent

# The rows of each grading, by its title.
Tables = Mapping[str, Sequence[Row]]

_NUMBERS = ("mean", "std", "difference", "low", "high", "ungraded")


def seed_blocks(tables: Tables, benchmarks: Sequence[str]) -> list[Block]:
    columns = _columns(benchmarks)
    blocks: list[Block] = []
    for title, (first, *others) in tables.items():
        if title == AS_IN_THE_PAPER:
            blocks.append(f"{title}: HardVerify-Math with the judge, and the other benchmarks by the rule alone.")
        scores = ([row.arm, str(row.seeds), *map(_score, row.cells)] for row in (first, *others))
        blocks.append([[title, "Seeds", *columns], *scores])
        if others:
            differences = ([row.arm, *map(_difference, row.cells)] for row in others)
            blocks.append([[f"{title}, minus {first.arm}", *columns], *differences])
    if lone := [row.arm for row in next(iter(tables.values())) if row.seeds == 1]:
        blocks.append(
            f"With one seed ({', '.join(lone)}) the noise between seeds is unknown, so there is no deviation and no "
            "interval. `tinyv compare` gives the interval between two single models."
        )
    return blocks


def seed_csv(tables: Tables, benchmarks: Sequence[str]) -> str:
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    numbers = (label_cell(f"{column} {number}") for column in _columns(benchmarks) for number in _NUMBERS)
    writer.writerow(["grading", "arm", "seeds", *numbers])
    for title, rows in tables.items():
        for row in rows:
            writer.writerow([title, label_cell(row.arm), row.seeds, *(x for cell in row.cells for x in _numbers(cell))])
    text = file.getvalue()
    # Without the byte order mark, Excel does not take the file for UTF-8.
    return text if text.isascii() else f"\ufeff{text}"


def _columns(benchmarks: Sequence[str]) -> list[str]:
    return [*benchmarks, "Average"] if len(benchmarks) > 1 else list(benchmarks)


def _score(cell: Cell) -> str:
    spread = "" if cell.deviation is None else f" ± {percent(cell.deviation)}"
    return f"{'≥ ' if cell.ungraded else ''}{percent(cell.mean)}{spread}"


def _difference(cell: Cell) -> str:
    assert cell.difference is not None
    # An end keeps its sign at zero, since it says on which side of zero it lies.
    ends = " ({:+.1f} to {:+.1f})".format(*(100 * end for end in cell.interval)) if cell.interval else ""
    return f"{100 * cell.difference:+z.1f}{ends}"


def _numbers(cell: Cell) -> list[float | None]:
    shares = [cell.mean, cell.deviation, cell.difference, *(cell.interval or (None, None)), cell.ungraded]
    return [None if share is None else round(100 * share, 4) + 0.0 for share in shares]
