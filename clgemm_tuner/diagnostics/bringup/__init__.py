"""Brings up a new device within a budget: probes it, tunes every routine, and checks the result."""
