"""From a formula and a table to a `Design`: the rows kept, their coding and the compact matrix."""
