"""Keeps the catalogues of the report's languages in step with the source. Run it with `make translations`."""
