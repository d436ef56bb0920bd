"""Tests a driver: what the runtime would launch, probes, and reproducers of what fails."""
