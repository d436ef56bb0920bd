"""Tuning at the first call: the pool is raced in the caller's process, and the winner is stored."""
