"""What the routines of all families share."""
