"""The nouns of the tuner, as plain data. Nothing here loads OpenCL."""
