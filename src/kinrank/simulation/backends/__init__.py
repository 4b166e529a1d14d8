"""Where runs are played: on this machine's threads, or on a Dask cluster."""
