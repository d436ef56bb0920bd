"""Routines from one matrix to another: copying, padding and transposing."""
