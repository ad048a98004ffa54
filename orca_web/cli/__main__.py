import sys

from orca_web.cli import main

sys.exit(main())
