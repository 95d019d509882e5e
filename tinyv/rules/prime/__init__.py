"""The paper's rule: `textual` first, and then `symbolic` in a worker."""

from tinyv.rules.prime.textual import narrow, settle

__all__ = ["narrow", "settle"]
