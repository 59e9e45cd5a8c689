"""The Summary, and the answer with which it opens."""
