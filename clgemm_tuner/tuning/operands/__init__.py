"""The operands on which a worker checks and times kernels."""
