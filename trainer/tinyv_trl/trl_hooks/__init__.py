"""The one package that touches the private parts of TRL's and transformers' trainers.

Each module adds a layer: `GRPOTrainer`, then skipping, the base's plain hooks, and dynamic sampling.
Check each use against the source before allowing another release of either library.
"""

from tinyv_trl.trl_hooks.dynamic_sampling import DynamicSamplingTrainer

__all__ = ["DynamicSamplingTrainer"]
