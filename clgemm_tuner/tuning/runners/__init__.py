"""Runners turn requests into trials."""
