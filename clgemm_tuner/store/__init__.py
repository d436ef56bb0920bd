"""The database: stored winners in JSON files, and trials in a SQLite journal.

Importing this package does not load OpenCL.
"""
