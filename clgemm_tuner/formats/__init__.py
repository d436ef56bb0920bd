"""Files that are exchanged with other tools."""
