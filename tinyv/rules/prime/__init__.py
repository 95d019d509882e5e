"""The paper's rule: `textual` first, and then `symbolic` in a worker."""
