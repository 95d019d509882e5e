import base64
import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files
from itertools import zip_longest
from pathlib import Path

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from tinyv.runtime.storage import FORMAT_VERSION, replacing
from tinyv.types import TinyVError
from tinyv_eval.report import sections
from tinyv_eval.report.maths import Typesetter
from tinyv_eval.report.sampling import KINDS, NEAR_THRESHOLD, SHOWN_CHARS
from tinyv_eval.report.sources import MOST_SAMPLES, Source, read_sources
from tinyv_eval.stats.tables import percent, result_blocks

SAMPLE_BYTES = 14_000_000
COLOURS = 8
# Control characters and halves of surrogate pairs, which a page can't hold, and marks that reverse the text's order.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def write_report(folders: Sequence[str | Path], out: str | Path) -> Path:
    """Write one HTML file about training runs, evaluations and audits, and return its path.

    Args:
        folders: Runs, evaluations and audits, or folders that hold some.
        out: The file to write.
    """
    out = Path(out)
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise TinyVError(f"The report can't be written to {out}: name a file that ends in .html.")
    listed = [folders] if isinstance(folders, str | Path) else folders
    sources = read_sources([Path(folder) for folder in listed])
    runs, evaluations, audits = (
        [each for each in sources if each.kind == kind] for kind in ("run", "evaluation", "audit")
    )
    typesetter = Typesetter()
    templates = _templates(typesetter)
    samples, shown = _sample_rows(templates, sources)
    script, style = ((files(__package__) / "assets" / name).read_text("utf-8") for name in ("page.js", "page.css"))
    page = templates.get_template("page.html").render(
        sources=sources,
        runs=runs,
        evaluations=evaluations,
        audits=audits,
        samples=samples,
        shown=shown,
        maths_ran_out=typesetter.ran_out,
        script=Markup(script),
        style=Markup(style),
        # Should any text ever escape its quoting, the browser will still run and fetch nothing for it.
        policy=f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; base-uri 'none'",
    )
    with replacing(out) as file:
        file.write(_printable(page))
    return out


def _templates(typesetter: Typesetter) -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__, "assets"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {"prose": typesetter.prose, "answer": typesetter.answer, "percent": percent}
    templates.filters |= {"colour": lambda index: f"c{index % COLOURS}", "thousands": "{:,}".format}
    templates.globals |= {"sections": sections, "result_blocks": result_blocks, "kinds": KINDS}
    templates.globals |= {"near": NEAR_THRESHOLD, "shown_chars": SHOWN_CHARS}
    templates.globals |= {"version": version("tinyv"), "format_version": FORMAT_VERSION}
    return templates


def _sample_rows(templates: Environment, sources: Sequence[Source]) -> tuple[list[Markup], dict[str, Counter[str]]]:
    """As many rows as there is room for, from each folder in turn, and how many of each kind they hold."""
    template = templates.get_template("sample.html")
    rows: list[Markup] = []
    shown: dict[str, Counter[str]] = {source.name: Counter() for source in sources}
    size = 0
    for turn in zip_longest(*(source.sampler.draw() for source in sources)):
        for source, row in ((source, row) for source, row in zip(sources, turn, strict=True) if row):
            html = _printable(template.render(source=source, row=row))
            size += len(html.encode())
            if size > SAMPLE_BYTES or len(rows) == MOST_SAMPLES:
                return rows, shown
            rows.append(Markup(html))
            shown[source.name].update(["all", *row["kinds"]])
    return rows, shown


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def _hash(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"
