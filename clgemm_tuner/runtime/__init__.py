"""Finds devices, builds programs, and runs and times plans."""
