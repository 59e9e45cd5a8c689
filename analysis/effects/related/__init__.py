"""Columns of the data that cannot change alone: a square made beforehand, the dummies of one factor, the offset.

An effect sets one variable and holds the others fixed. With `age` and `agesq` as two columns, that would describe
people who cannot exist. So such relations are looked for when an effect is first asked, and the columns then move
together, as if the formula had said `I(age**2)`.
"""
