import base64
import hashlib
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from importlib.resources import files
from itertools import count, zip_longest
from pathlib import Path

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from tinyv.runtime.storage import FORMAT_VERSION, digest, replacing
from tinyv.types import TinyVError
from tinyv_eval.audit.summary import labelled_by
from tinyv_eval.report import sampling, sections
from tinyv_eval.report.finding import SOURCE_KINDS
from tinyv_eval.report.maths import Typesetter
from tinyv_eval.report.sources import MOST_SAMPLES, Source, read_sources
from tinyv_eval.stats.tables import percent, result_blocks

logger = logging.getLogger(__name__)

SAMPLE_BYTES = 14_000_000
# In page.css.
CHOSEN_COLOURS = 8
# Control characters and halves of surrogate pairs, which a page can't hold, and marks that reverse the text's order.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def write_report(
    folders: Sequence[str | Path], out: str | Path | None, arms: Mapping[str, Sequence[str | Path]] | None = None
) -> Path:
    """Write one HTML file about training runs, evaluations, audits and verified files, and return its path.

    Args:
        folders: Runs, evaluations and audits, folders that hold some, or files that `tinyv verify` wrote.
        out: The file to write. With None it goes beside the folders, where another file of that name is kept.
        arms: More such folders, by the name of their arm. An arm's seeds are drawn as their mean and range.
    """
    if out and (Path(out).suffix.lower() not in (".html", ".htm") or Path(out).is_dir()):
        raise TinyVError(f"The report can't be written to {out}: name a file that ends in .html.")
    paths = [Path(folder) for folder in ([folders] if isinstance(folders, str | Path) else folders)]
    sources = read_sources(paths, {name: [Path(seed) for seed in seeds] for name, seeds in (arms or {}).items()})
    place = paths[0] if len(paths) == 1 and not arms else Path()
    target = Path(out or (place.with_suffix(".html") if place.is_file() else place / "report.html"))
    page = _page(sources, target)
    if not out and target.is_file() and not _covers(sources, target):
        names = (target.with_stem(f"{target.stem}-earlier-{number}") for number in count(1))
        kept = target.rename(next(name for name in names if not name.exists()))
        logger.warning("%s may show other things than the new report, so it is kept as %s", target, kept)
    with replacing(target) as file:
        file.write(page)
    return target


def _covers(sources: Sequence[Source], report: Path) -> bool:
    with report.open("rb") as file:
        found = re.search(rb'<meta name="sources" content="([0-9a-f ]+)">', file.read(4096))
    return bool(found and set(found[1].decode().split()) <= set(_keys(sources, report)))


def _keys(sources: Sequence[Source], out: Path) -> list[str]:
    """They stay the same when the report is moved together with its folders, and give no path away."""
    return [digest(os.path.relpath(source.folder.resolve(), out.parent.resolve())) for source in sources]


def _page(sources: Sequence[Source], out: Path) -> str:
    typesetter = Typesetter()
    templates = _templates(typesetter)
    samples = _sample_rows(templates, sources)
    script, style = ((files(__package__) / "assets" / name).read_text("utf-8") for name in ("page.js", "page.css"))
    style += "".join(_colour_rules(len(sections.arms(sources))))
    page = templates.get_template("page.html").render(
        {f"{kind}s": [source for source in sources if source.kind == kind] for kind in SOURCE_KINDS},
        sources=sources,
        keys=_keys(sources, out),
        samples=samples,
        maths_ran_out=typesetter.ran_out,
        script=Markup(script),
        style=Markup(style),
        # Should any text ever escape its quoting, the browser will still run and fetch nothing for it.
        policy=f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; base-uri 'none'",
    )
    return _printable(page)


def _colour_rules(arms: int) -> Iterator[str]:
    """No two arms share a colour. As the eye can't tell dozens apart, one can also be picked out."""
    for n in range(arms):
        if arms > CHOSEN_COLOURS:
            lightness, hue = (0.48, 0.72, 0.6)[n % 3], 250 + 360 * n // arms
            on_light, on_dark = (f"oklch({each:.2f} .16 {hue})" for each in (lightness, lightness + 0.12))
            yield f".c{n} {{ --colour: light-dark({on_light}, {on_dark}); }}\n"
        yield f'section:has(.pick [value="{n}"]:checked) svg > :is(g, polygon):not(.c{n}) {{ display: none; }}\n'


def _templates(typesetter: Typesetter) -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__, "assets"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {"prose": typesetter.prose, "answer": typesetter.answer, "percent": percent}
    templates.filters |= {"colour": "c{}".format, "thousands": "{:,}".format}
    templates.globals |= {"sampling": sampling, "sections": sections}
    templates.globals |= {"result_blocks": result_blocks, "labelled_by": labelled_by}
    templates.globals |= {"version": version("tinyv"), "format_version": FORMAT_VERSION}
    return templates


def _sample_rows(templates: Environment, sources: Sequence[Source]) -> list[Markup]:
    """As many rows as there is room for, from each folder in turn."""
    template = templates.get_template("sample.html")
    rows: list[Markup] = []
    size = 0
    for turn in zip_longest(*(source.sampler.draw() for source in sources)):
        for number, sample in ((number, sample) for number, sample in enumerate(turn) if sample):
            html = _printable(template.render(sample._asdict(), source=sources[number], number=number))
            size += len(html.encode())
            if size > SAMPLE_BYTES or len(rows) == MOST_SAMPLES:
                return rows
            rows.append(Markup(html))
    return rows


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def _hash(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"
