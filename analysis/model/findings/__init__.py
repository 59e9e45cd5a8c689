"""What a fit notices about its data: what was seen, what it does to the results, and what to do."""
