"""The routines and their variants. The catalog collects each module's `ROUTINES` and `FEATURES`."""
