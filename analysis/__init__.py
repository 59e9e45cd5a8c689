"""Regression with categorical predictors and outcomes: estimates that people can read, and a cross-checked report.

`fit` gives a `Fit`, and each question about it is a function that takes it first. The public names are listed in
`__init__.pyi`. Each is imported on first use, so a program loads only what it needs.
"""

import lazy_loader

from analysis.version import VERSION as __version__  # noqa: F401

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
