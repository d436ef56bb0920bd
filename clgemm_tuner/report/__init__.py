"""One HTML page about a device, from the database and the journal."""
