"""Review sheets, as a person reads them and fills them in."""

import csv


def sheet_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill_in(path, labels, column="label"):
    """`labels` are by answer. Other rows stay empty."""
    rows = [row | {column: labels.get(row["answer"][1:], "")} for row in sheet_rows(path)]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return str(path)
