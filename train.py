"""accelerate launch train.py --config RECIPE [--field value ...] [--dry_run]"""

import sys

from tinyv.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
