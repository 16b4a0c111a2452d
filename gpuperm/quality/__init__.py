"""Checks and corrections that come before the tests. Nothing here looks at y."""
