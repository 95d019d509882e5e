import sys

from tinyv.cli import main

sys.exit(main())
