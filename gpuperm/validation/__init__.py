"""Cross-validation, for many permuted responses at once."""

from gpuperm.validation.choice import choose_counts

__all__ = ["choose_counts"]
