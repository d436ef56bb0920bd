"""The trials of a search as CSV and T4 files, which tuning writes and `replay` reads."""
