"""Reads T1, the format in which Kernel Tuner and KTT describe a tuning problem."""
