"""The HTML report of a device's results, which is built from the database and the journal."""
