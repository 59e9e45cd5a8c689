"""The models other than an ordinary fit: matched, corrected and loaded. See also `mixed` and `pooling`."""
