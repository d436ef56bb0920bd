"""The processes in which kernels are built and run, so that a hang or a crash is contained."""
