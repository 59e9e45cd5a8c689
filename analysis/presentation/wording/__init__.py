"""The reader's words: labels, and the names of terms and measures."""
