"""The exports of particular programs. Each module here defines one `EXPORT`, and is found by lying here."""

import pkgutil
from functools import cache
from importlib import import_module

from gpuperm.tables.export import Export
from gpuperm.tables.layout import Layout, Request
from gpuperm.tables.source import Source


def known_export(source: Source, request: Request) -> Layout | None:
    """The layout that the first export to recognise the source gives it."""
    for export in _exports():
        agrees = None in {request.samples_in, export.samples_in} or request.samples_in == export.samples_in
        if source.kind in export.kinds and agrees and (layout := export.layout(source, request)):
            layout.fields.grid.notes.insert(0, f"The format is {export.name}.")
            return layout
    return None


@cache
def _exports() -> list[Export]:
    """Formats that are tied to one kind of file come first: they need no look at the cells."""
    modules = (import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return sorted((module.EXPORT for module in modules), key=lambda export: len(export.kinds))
