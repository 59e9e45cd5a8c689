"""The rows of a model in memory, on threads or on Dask, and the one sum over them."""
