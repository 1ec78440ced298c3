"""The parts of `scripts/bench ops`."""
