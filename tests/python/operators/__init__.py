"""Every operator against an f64 NumPy oracle, on every instruction set that this processor has."""
