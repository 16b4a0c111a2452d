"""The manual's page of benchmarks, from the records of a run."""

import pandas as pd

from benchmarks import plots
from benchmarks.results import read_results, spell

SECTIONS = {
    "feature": ("The feature test", "One refit", "ikpls's plain PLS"),
    "model": ("The model test", "One permutation", None),
    "estimators": ("Estimators", "One fit", "scikit-learn"),
    "selectors": ("Selectors", "One fit", None),
    "files": ("Reading and writing", "One file or folder", None),
}
GAIN_ROWS = {("feature", "feature null, PLS"): (3, 1), ("model", "PLS"): (2, 6)}
"""The components, and the rows that the peer trains on as a multiple of n."""


def number(value):
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.{3 if value >= 10 else 2}g}"


def duration(seconds):
    if pd.isna(seconds):
        return ""
    size, unit = (1, "s") if seconds >= 1 else (1e-3, "ms") if seconds >= 1e-3 else (1e-6, "µs")
    return f"{number(seconds / size)} {unit}"


def table(header, lines):
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


def cell(row):
    parts = [duration(row.time)]
    if pd.notna(row.gain):
        parts.append(f"{number(row.gain)}×" if row.gain >= row.target else f"**{number(row.gain)}×**")
    if pd.notna(row.over_floor):
        parts.append(f"({number(row.over_floor)})")
    return "<br>".join(parts)


def matrix(rows, second_peer):
    """A line for each label, and a column for each table; then more of the first label."""
    names = list(rows.data.unique())

    def line(label, peer, group, spelled):
        cells = {row.data: spelled(row) for row in group.itertuples()}
        return [label, peer, *(cells.get(name, "") for name in names)]

    groups = dict(list(rows.groupby("label", sort=False)))
    lines = [
        line(label, "; ".join(group.peer.dropna().unique()), group, cell) for label, group in groups.items()
    ]
    label, first = next(iter(groups.items()))
    if second_peer:
        lines.append(line(label, second_peer, first, lambda row: f"{number(row.second_gain)}×"))
    for shown in (label, "nested choice (default)"):
        if shown in groups and groups[shown].setup.notna().all():
            lines.append(line(f"set-up: {shown}", "", groups[shown], lambda row: duration(row.setup)))
    shapes = dict(zip(rows.data, rows["shape"], strict=True))
    titles = [
        spell(name) + ("" if name[0].isdigit() else "<br>{} x {:,}".format(*shapes[name])) for name in names
    ]
    return table(["Row", "Peer", *titles], lines)


def figure_line(figure):
    value, least, most = figure["value"], figure["at_least"], figure["at_most"]
    is_missed = (least is not None and value < least) or (most is not None and value > most)
    target = f"at least {least:.3g}" if least else f"at most {most}" if most else ""
    spelled = f"{value:.2f}" if 0.1 <= value < 10 else number(value)
    return [figure["label"], f"**{spelled}**" if is_missed else spelled, target]


def summary(rows):
    compared, lines = rows.dropna(subset="gain"), []
    for (section, target), group in compared.groupby(["section", "target"], sort=False):
        met = f"{(group.gain >= target).sum()} of {len(group)}"
        lines.append(
            [
                SECTIONS[section][0],
                f"{target}×",
                met,
                f"{number(group.gain.min())}× to {number(group.gain.max())}×",
            ]
        )
    return table(["Rows", "Target", "Met", "Range"], sorted(lines, key=lambda line: line[0]))


def gains(rows):
    lines = []
    for row in rows.itertuples():
        if (row.section, row.label) in GAIN_ROWS and row.data[0].isdigit() and row.shape[1] > row.shape[0]:
            n_components, n_rows = GAIN_ROWS[row.section, row.label]
            algebra = n_rows * 2 * row.shape[0] * row.shape[1] * (1 + 2 * n_components) / row.flops
            ratios = (f"{number(ratio)}×" for ratio in (row.gain, algebra, row.gain / algebra))
            lines.append([f"{SECTIONS[row.section][0]}, {spell(row.data)}", *ratios])
    return table(
        ["PLS against ikpls", "Measured", "Algebra", "Hardware"], sorted(lines, key=lambda line: line[0][:9])
    )


def parts(results):
    machine, rows, jobs, figures = results
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    rate = (
        f" A matrix product runs at {rows.dgemm_rate.median() / 1e9:.0f} GFLOP/s on one core."
        if len(rows)
        else ""
    )
    yield "# Benchmarks"
    yield "`python -m benchmarks` writes this page; [Performance](performance.md) has the method."
    cpu = machine["cpu"]
    hardware = f"{cpu.get('brand_raw', machine['machine'])}, {cpu['count']} cores, {machine['system']}"
    yield f"{hardware}; {machine['blas']}; Python {machine['python_version']}, {versions}.{rate}"
    yield "A figure in bold misses its target."
    if len(rows):
        yield "![Times faster than the peer, for each row and table](benchmarks-gain.png)"
        yield "![Time over the floor, for each row and table](benchmarks-floor.png)"
        yield from ("## Against the peers", summary(rows), "## Algebra and hardware", gains(rows))
    yield from ("## Single figures", table(["Figure", "Measured", "Target"], map(figure_line, figures)))
    for section, (title, unit, second_peer) in SECTIONS.items():
        if len(chosen := rows[rows.section == section]):
            floor = ", (time over the floor)" if chosen.over_floor.notna().any() else ""
            yield from (f"## {title}", f"{unit} on one core: time, times faster than the peer{floor}.")
            for _, group in chosen.groupby(~chosen.data.str[0].str.isdigit()):
                yield matrix(group, second_peer)
    if jobs:
        kinds = list(max((job["times"] for job in jobs), key=len))
        lines = (
            [job["label"], spell(job["data"]), *(duration(job["times"].get(kind)) for kind in kinds)]
            for job in jobs
        )
        yield from ("## Whole jobs", "On all cores.", table(["Job", "Table", *kinds], lines))


def write_page(paths, folder):
    results = read_results(paths)
    folder.mkdir(parents=True, exist_ok=True)
    if len(
        rows := results.rows.sort_values(
            "section", key=lambda names: names.map(list(SECTIONS).index), kind="stable"
        )
    ):
        plots.draw(rows, "gain", "Times faster than the peer", folder / "benchmarks-gain.png")
        plots.draw(
            rows[rows.permutes.eq(True)], "over_floor", "Time over the floor", folder / "benchmarks-floor.png"
        )
    page = folder / "benchmarks.md"
    page.write_text("\n\n".join(parts(results._replace(rows=rows))) + "\n", encoding="utf-8")
    return page
