"""What another analysis of the same data adds to a run's folder and report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True)
class Part:
    """`files` and `figures` go by names that `gpuperm.output.folder` reserves.

    template, context : a section of the report, and the variables that it sees.
    headline : a sentence for the top of the report.
    methods : sentences for the methods paragraph.
    """

    files: Mapping[str, bytes] = field(default_factory=dict)
    figures: Mapping[str, "Figure"] = field(default_factory=dict)
    template: str | None = None
    context: Mapping[str, Any] = field(default_factory=dict)
    headline: str | None = None
    methods: Sequence[str] = ()
