"""A run's settings, and the recipes that give them."""

# The training_args.bin of a format 1 checkpoint names its class here.
from tinyv_trl import __getattr__ as __getattr__
