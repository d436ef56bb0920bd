"""Finding out how well a device works: probes, `check`, bring-up and the report."""
