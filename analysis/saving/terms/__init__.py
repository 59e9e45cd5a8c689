"""The terms of a formula as data, which can be stored and checked, where Python code could only be run.

`np.log(age + 1)` is stored as

    {"function": "log", "of": [{"function": "add", "of": [{"column": "age"}, {"constant": 1}]}]}

`listed_functions` and `binning_and_splines` say what a term may compute. `from_python` turns a fitted term into such
data, and `trees` checks the data and turns them into something that computes.
"""
