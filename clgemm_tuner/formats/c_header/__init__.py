"""The database as one C header. Python fills tables, which the C of the templates reads."""
