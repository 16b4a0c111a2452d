"""Refits of one factored X: a file for each thing that is permuted."""
