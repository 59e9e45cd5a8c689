"""Whether the likelihood has its maximum at infinity, and what that does to each estimate."""
