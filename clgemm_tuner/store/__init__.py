"""Winners in JSON files, and trials in a SQLite journal. Nothing here loads OpenCL."""
