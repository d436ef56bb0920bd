"""The command line: a module for each command, and modules for what they print."""
