# The native parts of scripts/bench.
