"""An LC-MS study with QCs, blanks and drift, and NIR spectra with scatter, as a facility exports them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

OUTLIERS = ["P03_V1.mzML", "P20_V2.mzML"]
N_BACKGROUND, N_MARKERS = 30, 20


class Lcms(NamedTuple):
    """`areas` is runs x features, 0 where undetected. The markers come first, and the background last."""

    areas: pd.DataFrame
    sheet: pd.DataFrame

    def write(self, table, sheet):
        """In MZmine's layout."""
        ids = np.arange(1, self.areas.shape[1] + 1)
        peaks = pd.DataFrame(
            {"row ID": ids, "row m/z": 80 + 1.37 * ids, "row retention time": 1 + ids % 9 / 2}
        )
        areas = self.areas.T.add_suffix(" Peak area").reset_index(drop=True)
        pd.concat([peaks, areas.round(1)], axis=1).to_csv(table, index=False)
        self.sheet.to_csv(sheet)


def lcms(seed=0, n_subjects=36, n_features=200, n_batches=3, prefix="P", outliers=OUTLIERS):
    """Every seed measures the same compounds, in other subjects and with another drift."""
    compounds, rng = np.random.default_rng(99), np.random.default_rng(seed)
    base, loadings = compounds.normal(12, 1, n_features), compounds.normal(0, 0.15, (3, n_features))
    runs = []
    for batch, subjects in enumerate(np.array_split(rng.permutation(n_subjects), n_batches), 1):
        visits = [(subject, visit) for subject in subjects for visit in (1, 2)]
        runs.append((f"{prefix}_wash{batch}", "Blank", None, None, batch))
        for place, (subject, visit) in enumerate(visits):
            runs += [(f"{prefix}_mix{batch}_{place}", "QC", None, None, batch)] * (place % 4 == 0)
            name, group = f"{prefix}{subject + 1:02}", ["control", "case"][subject % 2]
            runs.append((f"{name}_V{visit}", "Sample", name, group, batch))
        runs.append((f"{prefix}_mix{batch}_end", "QC", None, None, batch))
    sheet = pd.DataFrame(runs, columns=["filename", "type", "subject", "group", "batch"])
    sheet = sheet.assign(filename=sheet["filename"] + ".mzML", order=sheet.index + 1).set_index("filename")

    is_sample, is_blank = (sheet["type"].eq(kind).to_numpy() for kind in ("Sample", "Blank"))
    people = rng.normal(size=(len(sheet), 3)) @ loadings + rng.normal(0, 0.25, (len(sheet), n_features))
    people[:, :N_MARKERS] += 0.5 * (sheet["group"].eq("case").to_numpy()[:, None] - 0.5)
    people[sheet.index.isin(outliers)] += rng.normal(0, 0.5, (sheet.index.isin(outliers).sum(), n_features))
    people[:, -N_BACKGROUND:] = 0
    logs = base + people * is_sample[:, None] + rng.normal(0, 0.05, people.shape)
    for rows in sheet.groupby("batch").indices.values():
        time = np.linspace(-1, 1, len(rows))
        logs[rows] += np.column_stack([time**0, time, np.sin(3 * time)]) @ rng.normal(
            0, 0.15, (3, n_features)
        )
    areas = np.where(logs < 10, 0, np.exp(logs))
    areas[is_blank, :-N_BACKGROUND] = 0
    areas[:, -N_BACKGROUND:] = np.exp(logs[:, -N_BACKGROUND:])
    return Lcms(pd.DataFrame(areas, sheet.index, [str(j + 1) for j in range(n_features)]), sheet)


def nir(seed=0, n_samples=80, n_points=120):
    """Protein and oil, then the spectrum, each with a gain and an offset of its own."""
    rng, axis = np.random.default_rng(seed), 1100 + 2 * np.arange(n_points)
    bands = np.exp(-0.5 * (np.linspace(0, 1, n_points) - np.linspace(0.1, 0.9, 5)[:, None]) ** 2 / 0.07**2)
    amounts = rng.normal(1, 0.08, (n_samples, 5))
    spectra = amounts @ bands * rng.normal(1, 0.1, (n_samples, 1)) + rng.normal(1, 0.1, (n_samples, 1))
    spectra += rng.normal(0, 1e-3, spectra.shape)
    shares = 40 * amounts[:, :2] / amounts.sum(axis=1, keepdims=True) + rng.normal(0, 0.05, (n_samples, 2))
    names = pd.Index([f"corn{i + 1}" for i in range(n_samples)], name="sample")
    return pd.DataFrame(np.hstack([shares, spectra]), names, ["protein", "oil", *axis.astype(str)])
