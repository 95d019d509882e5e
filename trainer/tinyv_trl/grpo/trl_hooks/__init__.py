"""The one package that touches the private parts of TRL's and transformers' trainers.

Check each use against the source before allowing another release of either library.
"""

from tinyv_trl.grpo.trl_hooks.base import HookedGRPOTrainer

__all__ = ["HookedGRPOTrainer"]
