"""The stacked core: each model stated once, for stacks of problems, on any array namespace.

Vectors are columns, so a stack of m problems with k vectors of length d has shape (m, d, k). X enters
only through its kernel K = XX'. A weight vector X'v is represented by its dual vector v.
"""
