"""Readers of workloads: files that list the shapes to tune. Start at `workload_file.py`."""
