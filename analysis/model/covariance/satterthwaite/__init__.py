"""Bell and McCaffrey's degrees of freedom for CR2, and Pustejovsky and Tipton's for a joint test.

If the model's own variance were right, the CR2 variance of cᵀθ would be a quadratic form with a matrix G that has a
row and a column for each unit. Satterthwaite's approximation gives it (tr G)² / tr G² degrees of freedom. In the terms
of `leverage_correction`, and with c̃ = Rᵀc:

    G[g, g] = c̃ᵀP_g c̃        G[g, h] = −b_gᵀb_h        b_g = P_g (I − P_g)^(−1/2) c̃

G itself is never needed, since the sum of all (b_gᵀb_h)² is the squared norm of Σb_g b_gᵀ.

A small fit gets that exactly. A large one gets a lower bound, which needs only the diagonal and the odds
o = λ/(1 − λ) of each unit's largest leverage. The squares off the diagonal add up to at most ΣG[g, g]²o, and also to
at most (ΣG[g, g]o)² − Σ(G[g, g]o)². Both are exact for the mean of a level with equal units. A rougher bound,
tr G / ΣG[g, g]o, is a ratio of two quadratic forms in c and so needs no pass over the rows. It is used where it exceeds
`PLENTY`, and for the predictions of a large fit's single rows.

For q functions at once each entry of G is a q × q matrix Γ. With the functions scaled so that ΣΓ[g, g] = I, the joint
test has q(q + 1) / Σ((tr Γ)² + tr Γ²) degrees of freedom, which for q = 1 are the same as above.

`rough` has the bounds, `exact` serves a small fit, `polynomials` its predictions, and `bounded` a large fit.
"""
