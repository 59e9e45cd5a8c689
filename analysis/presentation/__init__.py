"""What a reader sees: labels, number formats, and rows in reading order."""
