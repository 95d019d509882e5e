"""results.json and results.md, from what a folder holds."""

from pathlib import Path
from typing import Any

from tinyv.runtime.storage import replacing, write_document
from tinyv_eval.harness.folder import (
    MARKDOWN_FILE,
    RESULTS_FILE,
    curve_folders,
    read_results,
    read_samples,
    read_settings,
)
from tinyv_eval.stats.scores import macro_average, score_problems, tally
from tinyv_eval.stats.tables import markdown, result_blocks


def write_results(folder: Path) -> dict[str, Any]:
    settings = read_settings(folder)
    problems = tally(read_samples(folder))
    benchmarks = {name: score_problems(list(problems[name].values())) for name in settings["data"]}
    return _write(folder, {"benchmarks": benchmarks, "macro_average": macro_average(benchmarks), **settings})


def write_curve(folder: Path) -> dict[str, Any]:
    """The last checkpoint's results, with every checkpoint's scores as `curve`."""
    points = {
        step: read_results(path) for step, path in curve_folders(folder).items() if (path / RESULTS_FILE).is_file()
    }
    curve = [
        {"step": step, "benchmarks": results["benchmarks"], "macro_average": results["macro_average"]}
        for step, results in points.items()
    ]
    return _write(folder, points[max(points)] | {"curve": curve})


def _write(folder: Path, results: dict[str, Any]) -> dict[str, Any]:
    with replacing(folder / MARKDOWN_FILE) as file:
        file.write(markdown(result_blocks(results)))
    write_document(folder / RESULTS_FILE, results)
    return results
