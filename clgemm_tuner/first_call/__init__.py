"""Tunes a problem at its first call, in the caller's process, and stores the winner."""
