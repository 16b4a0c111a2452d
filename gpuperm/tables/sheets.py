"""Join a second file to the table, by name."""

from collections.abc import Sequence

import numpy as np

from gpuperm.tables.fields import Fields
from gpuperm.tables.layout import Request
from gpuperm.tables.naming import find_name, is_identifier, listing, match_names, repeated


def listed_in(sheet: Fields, names: Sequence[str]) -> np.ndarray:
    """Which of `names` the sheet's best column lists."""
    found = [[row is not None for row in rows] for rows in _matches(sheet, names).values()]
    return np.array(max(found, key=sum, default=[False] * len(names)), dtype=bool)


def _matches(sheet: Fields, names: Sequence[str]) -> dict[int, list[int | None]]:
    """The sheet's row for each name, by every column that can hold names.

    A column of plain numbers, such as the injection order, would match numbered samples by accident.
    """
    keys = [j for j, name in enumerate(sheet.names) if j == 0 or sheet.has_text[j] or is_identifier(name)]
    return {j: match_names(names, sheet.labels(j)) for j in keys}


def join(
    sheet: Fields, names: Sequence[str], key_name: str | None, noun: str
) -> tuple[int, list[int | None]]:
    """The sheet's column of names, and its row for each of `names`."""
    where = sheet.grid.name
    if key_name is not None:
        key = find_name(key_name, sheet.names, "column", where)
        matches = {key: match_names(names, sheet.labels(key))}
    else:
        matches = _matches(sheet, names)
    hits = {j: len(set(rows) - {None}) for j, rows in matches.items()}
    key, *rivals = (j for j in hits if hits[j] == max(hits.values()))
    labels = sheet.labels(key)
    if not hits[key]:
        raise ValueError(
            f"No {noun} of the table ({listing(names, 4)}) is named in {where} ({listing(labels, 4)}). "
            "Make the names agree, or check --id, --data and --samples-in."
        )
    if any(matches[j] != matches[key] for j in rivals):
        headers = [f"'{sheet.names[j]}'" for j in (key, *rivals)]
        raise ValueError(f"The {noun} names of {where} may be in {' or '.join(headers)}. Choose with --id.")
    twice = set(repeated(labels)) & {labels[row] for row in matches[key] if row is not None}
    if twice:
        raise ValueError(f"{where} lists {listing(sorted(twice))} more than once. Keep one row for each.")
    return key, matches[key]


def best_naming(fields: Fields, candidates: Sequence[int], request: Request) -> int:
    """Of an export's several names for a sample, the one that --id, the sheet or their distinctness picks."""
    if (stated := request.id_field_of(fields)) is not None:
        return stated

    def merit(j: int) -> tuple[int, int]:
        labels = fields.labels(j)
        listed = 0 if request.sheet is None else int(listed_in(request.sheet, list(set(labels))).sum())
        given = [label for label in labels if label]
        is_fit = not repeated(given) and 2 * len(given) > len(labels)
        return listed, len(labels) if is_fit else len(set(given))

    return max(candidates, key=merit)
