import sys

from otel_cpt.cli.process import start

sys.exit(start())
