"""Tunes and times the shapes of a workload, which share their kernels and their workers."""
