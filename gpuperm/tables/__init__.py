"""Read a lab's files: bytes to a grid of cells, the grid to named fields, the fields to a `Table`."""

from gpuperm.tables.reading import read_table
from gpuperm.tables.table import Table

__all__ = ["Table", "read_table"]
