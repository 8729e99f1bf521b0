"""Where jobs run: this process, threads, processes or a dask cluster, behind one contract."""
