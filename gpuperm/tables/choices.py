"""Choose the samples and the features of a layout, by the options and by the defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gpuperm.tables.controls import find_controls, kind_of_label
from gpuperm.tables.fields import Fields
from gpuperm.tables.inclusion import Inclusion, names_in
from gpuperm.tables.layout import Layout, Request, SetAside
from gpuperm.tables.metadata import choose_features, named_like_metadata
from gpuperm.tables.naming import find_name, match_names, positions_of
from gpuperm.tables.samples import ChosenSamples

_MOST_METADATA = 200


def choose_samples(
    chosen: ChosenSamples, layout: Layout, request: Request, inclusion: Inclusion
) -> list[str]:
    """Join the sheet, and drop what the file or the user sets aside. Returns the names to ignore."""
    every_name, sheet = chosen.names, request.sheet
    if sheet is not None:
        own = [name for source in chosen.sources for name in source.names]
        in_table_only = request.id_name in own and not positions_of(request.id_name or "", sheet.names)
        chosen.attach(sheet, None if in_table_only else request.id_name, layout)
    for aside in layout.samples_aside:
        marked = {name for name, is_marked in zip(every_name, aside.which, strict=True) if is_marked}
        aside = replace(aside, which=np.array([name in marked for name in chosen.names]))
        chosen.drop(inclusion.left_out(aside, chosen.names), f"{aside.title} left out")

    fields = [name for source in chosen.sources for name in source.names]
    fields += [] if layout.annotations is None else list(layout.annotations.columns)
    fields += [name for names in layout.left_out.values() for name in names]
    ignored, unwanted = names_in(request.ignore, [*fields, *every_name]), set()
    for name in (name for name in ignored if not positions_of(name, fields)):
        if (position := match_names([name], every_name)[0]) is None:
            find_name(name, fields, "column", layout.fields.grid.name)
        else:
            unwanted.add(every_name[position])
    chosen.drop([name in unwanted for name in chosen.names], "Samples left out on request")
    return ignored


def drop_controls(
    chosen: ChosenSamples, y_names: Sequence[str], kept: Mapping[str, Sequence[str]], inclusion: Inclusion
) -> None:
    """Leave out blanks, QCs and standards, unless ``--keep`` or ``--include`` asks for them."""
    y = chosen.field(y_names[0]) if y_names else None
    controls, names = find_controls(chosen.names, chosen.sources, y), chosen.names
    asked_for = {kind_of_label(value, name) for name, values in kept.items() for value in values}
    dropped = []
    for aside in (aside for aside in controls if aside.word not in asked_for):
        out = {names[i] for i in np.flatnonzero(inclusion.left_out(aside, names))}
        chosen.drop([name in out for name in chosen.names], f"{aside.title} left out")
        dropped += [aside.word] if out else []
    if dropped and y is not None and _n_values(chosen.field(y_names[0])) < 2 <= _n_values(y):
        raise ValueError(
            f"Without the {' and '.join(dropped)}, which are not study samples, '{y_names[0]}' has "
            f"fewer than two values. To compare with them, add --include {','.join(dropped)}."
        )


def _n_values(field: Fields) -> int:
    return len(set(field.labels(0)) - {""})


def choose_measured(
    layout: Layout, taken: np.ndarray, inclusion: Inclusion, left_out: dict[str, list[str]]
) -> np.ndarray:
    """Which fields are features. Those that are `taken` have a role, or are to be ignored."""
    fields = layout.fields
    measured = layout.measured & ~taken
    for aside in layout.features_aside:
        out = inclusion.left_out(replace(aside, which=aside.which & measured), fields.names)
        left_out[f"{aside.title} left out"] = [fields.names[j] for j in np.flatnonzero(out)]
        measured &= ~out
    if layout.may_hold_metadata and measured.any() and "metadata" not in inclusion.wanted:
        if fields.grid.transposed and layout.annotations is not None and layout.annotations.shape[1]:
            # A row with a mass or a formula beside it is a feature, wherever it lies.
            undescribed = layout.annotations.isna().all(axis=1).reindex(range(len(measured)), fill_value=True)
            features = measured & ~named_like_metadata(fields, undescribed.to_numpy())
        else:
            features = choose_features(fields, measured) & ~taken
        metadata = SetAside("metadata", "Numbers that look like metadata", measured & ~features)
        measured = (measured | features) & ~inclusion.left_out(metadata, fields.names)
    if inclusion.wanted and layout.may_hold_metadata:  # also a column that is headed like a name, as Idx is
        measured |= mask_of(list(inclusion.wanted), fields.names) & ~fields.textual & ~taken
    if not measured.any():
        where = fields.grid.name
        raise ValueError(f"{where} has no measurements. Name their columns with --data. {layout.advice}")
    return measured


def other_fields(
    chosen: ChosenSamples, layout: Layout, measured: np.ndarray, request: Request
) -> tuple[list[Fields], dict[str, list[str]]]:
    """All that is known of the samples; and the names of the table's fields that have no role."""
    other = ~measured & (np.arange(len(measured)) != layout.id_field)
    for aside in layout.features_aside:
        other &= ~aside.which
    own = [part for part in (chosen.known, chosen.table.select(other)) if part is not None]
    roles = [mask_of(request.roles_in(part.names), part.names) for part in own]
    unused = [part.select(~has_role) for part, has_role in zip(own, roles, strict=True)]
    left_out = {
        "Numeric columns left out": [name for part in unused for name in part.select(~part.textual).names],
        "Text columns left out": [name for part in unused for name in part.select(part.textual).names],
    }
    if other.sum() > _MOST_METADATA:  # the rest of a spectrum, outside --data, is not metadata
        own[-1] = own[-1].select(roles[-1])
    return [part for part in (chosen.sheet, *own) if part is not None], left_out


def mask_of(chosen: Sequence[str], names: Sequence[str]) -> np.ndarray:
    """Which of `names` are among the `chosen`."""
    return np.isin(np.arange(len(names)), [j for name in chosen for j in positions_of(name, names)])
