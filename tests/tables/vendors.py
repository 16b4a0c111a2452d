"""A study, written the way each vendor's program exports it, with the extras that real exports have."""

import csv

import numpy as np
import pandas as pd
from scipy.io import savemat
from scipy.io.matlab import MatlabObject

from tests.tables.lab import write_workbook


def write_rows(path, rows, delimiter="\t"):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


def cells(values, gap=""):
    return [gap if np.isnan(value) else value for value in values.tolist()]


def compound_discoverer(folder, X, groups):
    runs = [f"{name}.raw (F{i})" for i, name in enumerate(X.index, 1)]
    rows = [["Checked", "Name", "Calc. MW", "RT [min]", "Area (Max.)"]]
    rows[0] += [f"{block}: {run}" for block in ("Area", "Norm. Area", "Peak Rating") for run in runs]
    for name, values in X.items():
        rows.append(["FALSE", name, 150.05, 1.1, 9e9, *cells(values * 2), *cells(values), *[7.5] * len(X)])
    write_rows(folder / "compounds.csv", rows, ",")
    return "compounds.csv", None


def progenesis(folder, X, groups):
    lead, gap = [""] * 3, [""] * (len(X) - 1)
    conditions = groups.mask(groups == groups.shift(), "").tolist()
    rows = [
        [*lead, "Normalised abundance", *gap, "Raw abundance", *gap, "", ""],
        [*lead, *conditions, *conditions, "Tags", ""],
        ["Compound", "m/z", "Anova (p)", *X.index, *X.index, "Checked", "Accepted Compound ID"],
        *([name, 150.05, 0.2, *cells(values), *cells(values * 2), "x", 5950] for name, values in X.items()),
    ]
    write_rows(folder / "progenesis.csv", rows, ",")
    return "progenesis.csv", "Condition"


def metaboscape(folder, X, groups):
    lead = ["SHARED_NAME", "FEATURE_ID", "RT", "PEPMASS", "ADDUCT", "MaxIntensity", "diet_A_MeanIntensity"]
    rows = [[j, name, 5.5, 662.4, "ION=[M+H]+", 9e9, 40, *cells(X[name])] for j, name in enumerate(X)]
    write_rows(folder / "metaboscape.csv", [[*lead, *X.index], *rows], ",")
    return "metaboscape.csv", None


def maxquant(folder, X, groups):
    header = ["Protein IDs", "Peptides", *(f"Peptides {name}" for name in X.index), "Intensity"]
    header += [f"{quantity} {name}" for quantity in ("Intensity", "LFQ intensity") for name in X.index]
    rows = [[*header, "Only identified by site", "Reverse", "Potential contaminant", "id"]]
    marked = {"REV__Q1": ["", "+", ""], "CON__P2": ["", "", "+"], "Q3": ["+", "", ""]}
    for j, name in enumerate([*marked, *X]):
        values = X.get(name, X.iloc[:, 0] + 1)
        counts, marks = [3] * (len(X) + 2), marked.get(name, [""] * 3)
        rows.append([f"{name};Q9{j}", *counts, *cells(values * 2, 0), *cells(values, 0), *marks, j])
    write_rows(folder / "proteinGroups.txt", rows)
    return "proteinGroups.txt", None


def biocrates(folder, X, groups):
    lead = [
        "Plate Bar Code",
        "Sample Bar Code",
        "Sample Type",
        "Sample Identification",
        "Diet",
        "Sample Volume",
    ]
    rows = [
        ["MetIDQ | Concentration [µM]"],
        [*lead, "Measurement Time", *X, "Sum of all"],
        [*[None] * 6, "Class", *["Amino Acids"] * X.shape[1], "Metabolism Indicators"],
        ["Color code:", *[None] * 5, "LOD (calc.) 1030423581/1", *[0.5] * (X.shape[1] + 1)],
        *([1030423581, 11000005, "Zero Sample", None, None, 10, "2020.10.05", *[0.1] * (X.shape[1] + 1)],)
        * 2,
    ]
    for i, (name, values) in enumerate(X.iterrows()):
        described = [1030423581, 1030420000 + 7 * i, "Sample", name, groups[name], 10, "2020.10.05"]
        rows.append([*described, *cells(values, "< LOD"), 1.5 + i])
    write_workbook(folder / "biocrates.xlsx", {"Data Export": rows})
    return "biocrates.xlsx", "Diet"


def metabolon_sheet(folder, X, groups):
    rows = [
        [None, None, None, "SAMPLE NAME", *(f"LAB-{i:05}" for i in range(len(X)))],
        [None, None, None, "CLIENT IDENTIFIER", *X.index],
        ["PATHWAY SORTORDER", "BIOCHEMICAL", "PLATFORM", "Group       HMDB", *groups],
        *([j, name, "LC/MS Neg", f"HMDB{j}", *cells(X[name], None)] for j, name in enumerate(X)),
    ]
    key = [[f"Sheet {letter}", "Explains it"] for letter in "ABCDE"]
    write_workbook(folder / "metabolon.xlsx", {"Explanation": key, "OrigScale": rows})
    return "metabolon.xlsx", "Group"


def metabolon_workbook(folder, X, groups):
    parents, ids = [f"LAB-{i:05}" for i in range(len(X))], list(range(35, 35 + X.shape[1]))
    data = X.set_axis(ids, axis=1).set_axis(parents).rename_axis("PARENT_SAMPLE_NAME")
    samples = {"PARENT_SAMPLE_NAME": parents, "CLIENT_IDENTIFIER": X.index, "GROUP_NAME": groups.tolist()}
    sheets = {
        "Chemical Annotation": pd.DataFrame({"CHEM_ID": ids, "CHEMICAL_NAME": X.columns})[::-1],
        "Sample Meta Data": pd.DataFrame(samples)[::-1],
        "Peak Area Data": (data * 2).reset_index(),
        "Batch-normalized Data": data.reset_index(),
    }
    write_workbook(folder / "data_tables.xlsx", sheets)
    return "data_tables.xlsx", "GROUP_NAME"


def nightingale(folder, X, groups):
    rows = [
        ["High lactate", None, *(f"Concentration of {name}" for name in X)],
        [None, "Sample id", *X],
        [1, "Unit", *["mmol/l"] * X.shape[1]],
        [None, "Success %", *[0.95] * X.shape[1]],
        *(["x", name, *cells(values, "TAG")] for name, values in X.iterrows()),
    ]
    write_workbook(folder / "nightingale.xlsx", {"Results": rows})
    return "nightingale.xlsx", None


def olink(folder, X, groups):
    rows = [["SampleID", "SampleType", "Index", "OlinkID", "Assay", "LOD", "NPX"]]
    for j, name in enumerate(X):
        of_samples = zip(X.index, ["SAMPLE"] * len(X), cells(X[name], "NA"), strict=True)
        for sample, kind, value in [*of_samples, *[("PC", "PLATE_CONTROL", 1.5)] * 2]:
            rows.append([sample, kind, len(rows), f"OID{j:05}", name, j / 4, value])
    write_rows(folder / "npx.csv", rows, ";")
    return "npx.csv", None


def mwtab(folder, X, groups):
    factors = [f"Diet:{group} | Time:10:30" for group in groups]
    described = [
        ["SUBJECT_SAMPLE_FACTORS    ", "-", *each, "Age=41"] for each in zip(X.index, factors, strict=True)
    ]
    rows = [
        ["#METABOLOMICS WORKBENCH STUDY_ID:ST000000"],
        ["PR:PROJECT_SUMMARY   ", "Diets, 1, 2 and 3; in mice"],
        *described[::-1],
        ["MS_METABOLITE_DATA_START"],
        ["Samples", *X.index],
        ["Factors", *factors],
        *([name, *cells(values)] for name, values in X.items()),
        ["MS_METABOLITE_DATA_END"],
        ["METABOLITES_START"],
        ["metabolite_name", "moverz_quant"],
        *([name, 100 + j] for j, name in reversed(list(enumerate(X)))),
        ["METABOLITES_END"],
    ]
    write_rows(folder / "ST000000.txt", rows)
    return "ST000000.txt", "Diet"


def mztab(folder, X, groups):
    assays = pd.Series([f"assay[{i}]" for i in range(1, len(X) + 1)], X.index)
    rows = [["MTD", "mzTab-version", "2.0.0-M"], *(["MTD", assay, name] for name, assay in assays.items())]
    for k, (group, members) in enumerate(assays.groupby(groups), 1):
        rows += [["MTD", f"study_variable[{k}]", group]]
        rows += [["MTD", f"study_variable[{k}]-assay_refs", " | ".join(members)]]
    abundances = [*("abundance_" + assays), "abundance_study_variable[1]"]
    rows += [[], ["SMH", "SML_ID", "chemical_name", *abundances]]
    rows += [["SML", j, f"{name} | isomer", *cells(X[name], "null"), 5] for j, name in enumerate(X)]
    rows += [[], ["SFH", "SMF_ID", "charge", *abundances], ["SMF", 1, 1, *[3] * len(abundances)]]
    write_rows(folder / "study.mztab", rows)
    return "study.mztab", "study_variable"


def data_set(data, labels=([], []), axes=([], []), classes=None, excluded=((), ())):
    """An Eigenvector DataSet. `classes` has the name of the set, and each sample's label."""

    def cell(*rows):
        array = np.empty((len(rows), len(rows[0])), dtype=object)
        for at in np.ndindex(array.shape):
            array[at] = rows[at[0]][at[1]]
        return array

    codes, names = pd.factorize(classes) if classes is not None else ([], [])
    fields = {
        "data": data,
        "label": cell(*([np.array(list(each), dtype=str), ""] for each in labels)),
        "axisscale": cell(*([np.array(each, dtype=float), ""] for each in axes)),
        "class": cell([np.array(codes) + 1.0, "" if classes is None else classes.name], [[], ""]),
        "classlookup": cell([cell([0, "Class 0"], *enumerate(names, 1))], [[]]),
        "include": cell(
            *([np.delete(np.arange(n) + 1, list(out))] for n, out in zip(data.shape, excluded, strict=True))
        ),
    }
    record = np.empty((1, 1), dtype=[(name, object) for name in fields])
    record[0, 0] = tuple(fields.values())
    return MatlabObject(record, "dataset")


def eigenvector(folder, X, groups):
    padded = X.assign(spike=1.5)
    padded.loc["outlier"] = 2.5
    classes = groups.reindex(padded.index, fill_value=groups.iloc[0]).rename("Diet")
    spectra = data_set(
        padded.to_numpy(), (padded.index, padded.columns), classes=classes, excluded=([-1], [-1])
    )
    savemat(folder / "dataset.mat", {"spectra": spectra})
    return "dataset.mat", "Diet"


# Each writes its file, and returns the file's name and that of the classes if the file holds them.
WRITERS = [
    compound_discoverer,
    progenesis,
    metaboscape,
    maxquant,
    biocrates,
    metabolon_sheet,
    metabolon_workbook,
    nightingale,
    olink,
    mwtab,
    mztab,
    eigenvector,
]


def jcamp(x, y, **records):
    records = {"TITLE": "made up", "DATA TYPE": "INFRARED SPECTRUM", "XUNITS": "1/CM", **records}
    records |= {"FIRSTX": x[0], "LASTX": x[-1], "NPOINTS": len(x), "XYDATA": "(X++(Y..Y))"}
    lines = [f"{x[i]} " + " ".join(map(str, y[i : i + 4])) for i in range(0, len(x), 4)]
    return "\n".join([*(f"##{label}={value}" for label, value in records.items()), *lines, "##END=\n"])


def write_spectra(folder, X, suffix=".jdx"):
    """A file for each row of `X`, which has no gaps, on the axis 900, 902, ..."""
    folder.mkdir()
    x = list(range(900, 900 + 2 * X.shape[1], 2))
    for name, y in zip(X.index, X.to_numpy().tolist(), strict=True):
        pairs = "".join(f"{position},{value}\n" for position, value in zip(x, y, strict=True))
        (folder / f"{name}{suffix}").write_text(jcamp(x, y) if suffix == ".jdx" else pairs)
