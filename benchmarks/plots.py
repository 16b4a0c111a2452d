"""A ratio for every row and table, as dots."""

from matplotlib.ticker import FuncFormatter

from benchmarks.results import spell
from gpuperm.output.figures.style import GREY, PAGE_WIDTH, class_look, house_style, legend_below, panels

PREFIXES = {"model": "model test, ", "estimators": "fit, ", "selectors": "selector, "}


def draw(rows, column, title, path):
    if not len(rows := rows.dropna(subset=column)):
        return
    labels = rows.section.map(PREFIXES).fillna("") + rows.label
    if column == "gain":
        labels += " (" + rows.groupby(labels).peer.transform(lambda peers: peers.mode()[0]) + ")"
    places = {label: place for place, label in enumerate(labels.unique())}
    is_simulated = rows.data.str[0].str.isdigit()
    with house_style():
        figure, (axes,) = panels(size=(PAGE_WIDTH + 1, 1.2 + 0.17 * len(places)))
        axes.axvline(1, color=GREY, linewidth=0.8)
        public = rows[~is_simulated]
        if len(public):
            axes.plot(
                public[column], labels[public.index].map(places), "|", color=GREY, label="public tables"
            )
        for index, (name, group) in enumerate(rows[is_simulated].groupby("data", sort=False)):
            colour, marker, _ = class_look(index)
            look = {"color": colour, "markersize": 3.5, "label": spell(name)}
            axes.plot(group[column], labels[group.index].map(places), marker, **look)
        axes.set(xscale="log", xlabel=f"{title}, on one core", ylim=(len(places) - 0.4, -0.6), axisbelow=True)
        axes.set_yticks(list(places.values()), list(places))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axes.xaxis.set_minor_formatter("")
        axes.grid(color="#EEEEEE", linewidth=0.5)
        legend_below(figure)
        figure.savefig(path, dpi=130)
