"""A model apart from its data: as a file that any later release can open, and as an equation.

`storage` writes and reads the file, whose format is in docs/saved-models.md. Each module of `parts` writes one part of
it and reads that part back. `terms` holds what a saved formula may compute.
"""

from analysis.saving.model_equation import equation
from analysis.saving.storage import load, save

__all__ = ["equation", "load", "save"]
