import sys

from clgemm_tuner.cli.main import main

sys.exit(main())
