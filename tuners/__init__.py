"""Routines and their variants. The catalog lists the `ROUTINES` of each module."""
