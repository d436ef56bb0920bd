"""Routines and their variants. The catalog lists each module that defines `ROUTINE`."""
