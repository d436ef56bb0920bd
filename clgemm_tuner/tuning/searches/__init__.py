"""Searches choose candidates. They are asked and told, and never own the loop."""
