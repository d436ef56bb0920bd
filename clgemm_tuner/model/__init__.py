"""The tuner's data types, such as Device, Problem and Plan. Nothing here loads OpenCL."""
