"""Tables on their own: any table of the package, laid out for a reader and written to a file."""
