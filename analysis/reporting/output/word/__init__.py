"""A document's markdown as a Word file, written with python-docx."""
