import sys

from otel_cpt.cli import main

sys.exit(main())
