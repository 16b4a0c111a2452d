import pytest

from gpuperm import read_table


@pytest.fixture
def read(tmp_path):
    """Read a table, and a sheet, given as text or bytes."""

    def read(content, *arguments, sheet=None, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if sheet is not None:
            options["samples"] = tmp_path / "sheet.csv"
            options["samples"].write_bytes(sheet.encode())
        return read_table(path, *arguments, **options)

    return read
