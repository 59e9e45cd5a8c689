"""Links and families: all that the package knows of an outcome's distribution, on plain arrays.

No other floor asks a family or a link for its name in order to decide what to do. It asks the object to do the work,
or asks for the property that matters. So a family or link that is registered here works everywhere, or is refused.
"""

from analysis.families.registry import FAMILIES, LINKS, register_family, register_link

__all__ = ["FAMILIES", "LINKS", "register_family", "register_link"]
