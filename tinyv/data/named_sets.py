"""The data sets that have a name, for training, evaluation, downloads and a judge's data alike."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NamedSet:
    """One of the paper's files, or a set on the hub. A benchmark's problems are kept out of a judge's data."""

    paper_file: str = ""
    hub_id: str = ""
    only_split: str | None = None
    config: str | None = None
    is_benchmark: bool = True


NAMED_SETS = {
    "bigmath": NamedSet("bigmath.parquet", is_benchmark=False),
    "deepscaler": NamedSet(hub_id="agentica-org/DeepScaleR-Preview-Dataset", only_split="train", is_benchmark=False),
    "dapo": NamedSet(hub_id="open-r1/DAPO-Math-17k-Processed", only_split="train", config="all", is_benchmark=False),
    "math500": NamedSet("math500.parquet"),
    "amc": NamedSet("amc.parquet"),
    "amc23": NamedSet(hub_id="math-ai/amc23", only_split="test"),
    "aime24": NamedSet("aime24.parquet"),
    "aime25": NamedSet(hub_id="math-ai/aime25", only_split="test"),
    "aime26": NamedSet(hub_id="MathArena/aime_2026", only_split="train"),
    "hmmt_feb25": NamedSet(hub_id="MathArena/hmmt_feb_2025", only_split="train"),
    "hmmt_nov25": NamedSet(hub_id="MathArena/hmmt_nov_2025", only_split="train"),
    "hmmt_feb26": NamedSet(hub_id="MathArena/hmmt_feb_2026", only_split="train"),
    "beyondaime": NamedSet(hub_id="ByteDance-Seed/BeyondAIME", only_split="test"),
    "minerva": NamedSet("minerva.parquet"),
    "olympiad": NamedSet("olympiad.parquet"),
    "hardverify": NamedSet("hardverify.parquet"),
    "gsm8k": NamedSet(hub_id="openai/gsm8k", config="main"),
}
BENCHMARKS = [name for name, named in NAMED_SETS.items() if named.is_benchmark]
GROUPS = {"paper": ("hardverify", "math500", "amc", "olympiad")}
