"""Reads and writes the file formats that are exchanged with other tools."""
