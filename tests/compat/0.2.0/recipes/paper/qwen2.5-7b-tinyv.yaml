# Prime with the TinyV judge behind it, on the paper's 5,000 Big-Math problems.
extends: base.yaml
