"""A normal random intercept for each group: η = xβ + σz, where each group has its own standard normal z.

| Module | Its job |
| --- | --- |
| `integrand` | A group's likelihood as a function of its z, and the mode of that. |
| `quadrature` | The integral over z, with as many nodes as each group needs. |
| `integrated` | The integrated likelihood, its score and its information, and its maximum. |
| `linear` | The gaussian case, whose integral has a closed form, by REML. |
| `posterior` | What the fit says of each group, and how much of its information lies between groups. |
| `solution` | The choice between the two likelihoods, and their common result. |
"""
