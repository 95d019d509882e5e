"""Fine-tune a judge on labelled pairs, and save a folder that verifier_model takes.

examples:
  tinyv judge train --config judge/cpu --dataset_name runs/judge-data
  tinyv judge train --model_name_or_path Qwen/Qwen2.5-1.5B-Instruct --dataset_name pairs.jsonl --use_peft true
  accelerate launch --config_file accelerate_configs/zero2.yaml -m tinyv judge train --config judge/qwen2.5-1.5b

Any setting of a recipe can be given as a flag, which then wins: those of TRL's SFTConfig and ModelConfig, and
  --dataset_name        a folder from `tinyv judge data`, a file of pairs or chats, or a hub id
  --output_dir          where the judge goes (runs/judge)
  --validation_dataset  a file to validate on; without one, validation_share (0.05) of the problems
  --judge_template      the judge's wording, with {{QUESTION}}, {{GROUND_TRUTH_ANSWER}} and {{MODEL_ANSWER}}
  --chat_template       a Jinja template in place of the model's own
  --frozen_layers       how many of the lowest layers are not trained (0)
"""

import argparse

from tinyv.runtime.processes import use_one_gpu_unless_launched

TAKES_RECIPE_FLAGS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", help="A recipe: a YAML file, or the name of a shipped one such as judge/cpu.")


def run(args: argparse.Namespace) -> None:
    use_one_gpu_unless_launched()
    from tinyv_trl.judge_training.training import train_judge
    from tinyv_trl.run.ranks import leaving_at_exit

    with leaving_at_exit():
        train_judge(args.config, args.recipe_flags)
