"""The look that all figures share, applied without touching Matplotlib's global state."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import same_color
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from gpuperm.analysis.results.feature_summary import spell_p

# Okabe and Ito's palette. Shape or position repeats whatever a colour says.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, INK = "#E69F00", "#56B4E9", "#222222"
GREY, PALE = "#8C8C8C", "#C9CDD2"
_CLASS_COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK)
_CLASS_MARKERS = "os^DvP"
_CLASS_DASHES = ("-", "--", "-.", ":")

MOST_KEYS = 8
"""More classes than this crowd a column-wide figure."""

# A journal's page and column, in inches.
PAGE_WIDTH, COLUMN_WIDTH = 7.0, 3.5
PRINT_DPI = 300

_AXIS_INCHES, _LETTERS_PER_INCH = 0.7, 16
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

# Each glyph comes from the first installed font that has it.
_FONTS = (
    "Arial",
    "Liberation Sans",
    "DejaVu Sans",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "Arial Unicode MS",
)


@cache
def _settings() -> dict[str, Any]:
    installed = {font.name for font in fontManager.ttflist}
    return {
        "font.family": [*(name for name in _FONTS if name in installed), "sans-serif"],
        "font.size": 8,
        "text.parse_math": False,
        "axes.titlesize": 9,
        "axes.titlelocation": "left",
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.limits": (-4, 6),
        "axes.formatter.useoffset": False,
        "xtick.major.width": 0.6,
        "ytick.major.width": 0.6,
        "lines.linewidth": 1.1,
        "legend.frameon": False,
        "legend.handlelength": 1.5,
        "legend.handletextpad": 0.5,
        "legend.columnspacing": 1.4,
        "svg.fonttype": "none",  # text stays editable
        "svg.hashsalt": "gpuperm",  # the same result gives the same file
    }


def house_style() -> AbstractContextManager[None]:
    return matplotlib.style.context(["default", _settings()])


class NotebookFigure(Figure):
    """A figure that a notebook shows although pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        with _drawing():
            return _encode(self, format="png", dpi=130)


def panels(
    count: int = 1, *, size: tuple[float, float] = (COLUMN_WIDTH, 3.2), columns: int = 1
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each `size` inches."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = NotebookFigure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def legend_below(
    figure: Figure, entries: Sequence[tuple[str, Artist]] | None = None, columns: int = 5
) -> None:
    """One legend for all panels, where it can hide no data. By default, of whatever has a label."""
    if entries is None:
        found = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
        entries = list({label: handle for panel in found for handle, label in panel}.items())
    labels, handles = [label for label, _ in entries], [handle for _, handle in entries]
    for key in figure.legend(handles, labels, loc="outside lower center", ncols=columns).get_lines():
        # A crowded plot's dots and bars are too fine for a key.
        key.set_markersize(4.5)
        if same_color(key.get_color(), PALE):
            key.set_linewidth(5)


def wrap_titles(figure: Figure) -> None:
    """Break the titles that are wider than their panels, for which the layout makes no room."""
    for axes in figure.axes:
        if (place := axes.get_subplotspec()) is None:
            continue
        inches = figure.get_figwidth() * len(place.colspan) / place.get_gridspec().ncols - _AXIS_INCHES
        for side in ("left", "right"):
            if title := axes.get_title(side):
                lines = (
                    textwrap.fill(line, max(int(inches * _LETTERS_PER_INCH), 24))
                    for line in title.split("\n")
                )
                axes.set_title("\n".join(lines), loc=side)


def slant(names: Sequence[str], inches: float) -> dict[str, Any]:
    """How to write tick labels that must share that width."""
    if len(names) * (1 + max(map(len, names))) <= inches * _LETTERS_PER_INCH:
        return {}
    return {
        "rotation": 45 if len(names) < 6 * inches else 90,
        "ha": "right",
        "va": "center",
        "rotation_mode": "anchor",
    }


def p_in_words(p_value: float, is_bound: bool) -> str:
    digits, _, power = spell_p(p_value).partition("e")
    times = f" × 10{power.translate(_RAISED)}" if power else ""
    return f"p {'≤' if is_bound else '='} {digits}{times}"


def class_look(index: int) -> tuple[str, str, str]:
    """The colour, marker and dashes of a class."""
    colour, marker, dashes = (
        choices[index % len(choices)] for choices in (_CLASS_COLOURS, _CLASS_MARKERS, _CLASS_DASHES)
    )
    return colour, marker, dashes


def short(name: object, width: int = 36) -> str:
    """A user's text on one line. A long one loses its middle, since names often differ at their ends."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    tail = width // 3
    return text if len(text) <= width else f"{text[: width - tail - 1]}…{text[-tail:]}"


def to_files(figure: Figure) -> dict[str, bytes]:
    """The figure as SVG and as PNG at print resolution, by file extension. This freezes its layout."""
    with _drawing():
        _freeze_layout(figure)
        png = _encode(figure, format="png", dpi=PRINT_DPI, pil_kwargs={"compress_level": 2})
        return {"svg": _encode(figure, format="svg", dpi=200, metadata={"Date": None}), "png": png}


def _freeze_layout(figure: Figure) -> None:
    """Place everything once. Left to itself, Matplotlib measures every tick label again at each drawing."""
    if (engine := figure.get_layout_engine()) is None:
        return
    FigureCanvasAgg(figure)
    figure.set_dpi(PRINT_DPI)
    for axes in figure.axes:
        if 1e-3 < max(map(abs, axes.get_ylim())) < 1e5:  # otherwise the title must clear a power of ten
            for side in ("left", "right"):
                if title := axes.get_title(side):
                    axes.set_title(title, loc=side, y=1)
    engine.execute(figure)
    figure.set_layout_engine(None)


def _encode(figure: Figure, **options: Any) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, **options)
    return buffer.getvalue()


@contextmanager
def _drawing() -> Iterator[None]:
    with house_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the SVG still holds the text
        yield
