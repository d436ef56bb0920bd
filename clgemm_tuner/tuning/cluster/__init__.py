"""Many devices through Dask. Only this package imports it, and only when it is asked for."""
