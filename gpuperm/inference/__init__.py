"""Permutation designs, counting, stopping and corrections."""
