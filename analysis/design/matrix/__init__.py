"""The design matrix X in compact form, which never builds the indicator columns of a factor.

Take `y ~ city + age + city:age`, with three cities and four rows. X has six columns, mostly of zeros:

    city  age        1   B   C   age  B:age  C:age
     A    30         1   0   0   30     0      0
     C    40         1   0   1   40     0     40
     B    50         1   1   0   50    50      0
     C    60         1   0   1   60     0     60

Write X = ZC, where Z has an indicator for *every* city, and the *coding matrix* C applies the contrasts:

         numbers    band 1     band 2
         1   age    A  B  C    A·age  B·age  C·age
    Z =  1   30     1  0  0     30      0      0
         1   40     0  0  1      0      0     40
         1   50     0  1  0      0     50      0
         1   60     0  0  1      0      0     60

Treatment coding makes C pick all the columns of Z but A and A·age. Other contrasts mix the columns of a band.

A *band* is a set of indicators times one of the numbers, so each row has one entry in it. Only the numbers and each
row's *cell*, here the city's code, are stored:

>>> import numpy as np
>>> from analysis.design.matrix.blocks import Band, Compact, Dense
>>> numbers = Dense(np.array([[1.0, 1, 1, 1], [30, 40, 50, 60]]))
>>> city = np.array([0, 2, 1, 2])
>>> bands = [Band(group=0, multiplier=0, start=2, size=3), Band(group=0, multiplier=1, start=5, size=3)]
>>> coding = np.eye(8)[:, [0, 3, 4, 1, 6, 7]]
>>> block = Compact(numbers, [city], bands, coding)

Xβ = Z(Cβ) looks up one value in each band, and Xᵀv = Cᵀ(Zᵀv) adds v up by cell. Neither takes longer with more cities.

>>> block.dot(np.array([[0, 100, 200, 1, 0, 0]]))  # 100 for B or 200 for C, plus age
array([[ 30., 240., 150., 260.]])
>>> block.tdot(np.ones((1, 4)))  # the sum of each column
array([[  4.,   1.,   2., 180.,  50., 100.]])

XᵀWX = Cᵀ(ZᵀWZ)C likewise needs only sums by cell. With several factors, those that interact form a *group*, whose cell
is the combination of their levels.

| Module | Its job |
| --- | --- |
| `factor_groups` | Which factors share a cell. |
| `coding_matrix` | The numbers, the bands and C, from a formula's terms. |
| `layout` | Rows to blocks, and sums over the blocks of a table. |
| `blocks` | The products of one block of rows. |
| `assembly` | XᵀWX from the sums by cell. |
| `rank` | Which columns repeat others. |
"""
