"""One small study, written the way each program exports it."""

import numpy as np
import pandas as pd
from scipy.io import savemat

N_SAMPLES = 24
FEATURES = ["alanine", "1,3-dimethyluric acid", "β-alanine", *(f"peak {i}" for i in range(4, 31))]


def study():
    """The measurements, with all 17 digits and a few gaps, and what is known of the samples."""
    rng = np.random.default_rng(0)
    samples = pd.Index([f"S{i}" for i in range(1, N_SAMPLES + 1)], name="sample")
    sheet = pd.DataFrame(
        {
            "group": np.tile(["control", "treated"], N_SAMPLES // 2),
            "batch": np.repeat([1, 2], N_SAMPLES // 2),
        },
        samples,
    )
    values = rng.lognormal(8, 0.3, (N_SAMPLES, len(FEATURES)))
    values[1::2, :3] *= 3
    values[[2, 5, 9], [4, 4, 7]] = np.nan
    return pd.DataFrame(values, samples, pd.Index(FEATURES, name="feature")), sheet


def peaks():
    positions = np.arange(len(FEATURES))
    return pd.DataFrame({"mz": 100.0123 + 7 * positions, "rt": 0.5 + positions / 4}, FEATURES)


def write_layouts(folder):
    """Write every layout, and return the options that read each."""
    X, sheet = study()
    rows = pd.concat([sheet[["group"]], X], axis=1)
    shuffled = sheet.sample(frac=1, random_state=0)
    shuffled.to_csv(folder / "samples.csv")
    joined = {"response": "group", "samples": folder / "samples.csv"}

    rows.to_csv(folder / "table.csv")
    rows.to_csv(folder / "table.tsv.gz", sep="\t")
    rows.to_csv(folder / "spaces.txt", sep=" ", na_rep="NA")
    rows.to_parquet(folder / "table.parquet")
    X.to_csv(folder / "spectra.csv")
    rows.T.rename_axis("Sample").rename({"group": "Label"}).to_csv(folder / "metaboanalyst.csv")
    write_workbook(
        folder / "study.xlsx",
        {"Read me": [["Our study"]], "Data": X.reset_index(), "Samples": shuffled.reset_index()},
    )

    names, labels = np.array(FEATURES), sheet["group"].to_numpy(dtype=str)
    np.save(folder / "X.npy", X.to_numpy())
    np.save(folder / "y.npy", labels)
    np.savez(folder / "data.npz", X=X.to_numpy(), y=labels, names=names, sample=X.index.to_numpy(dtype=str))
    savemat(
        folder / "data.mat", {"X": X.to_numpy(), "y": labels.astype(object), "names": names.astype(object)}
    )
    savemat(folder / "turned.mat", {"run": {"X": X.to_numpy().T, "y": labels}})

    ids = pd.Series(np.arange(len(FEATURES)) * 3 + 11, FEATURES)
    mzmine = pd.concat([ids, peaks()], axis=1).set_axis(["row ID", "row m/z", "row retention time"], axis=1)
    runs = X.T.fillna(0).add_suffix(".mzML Peak area")
    pd.concat([mzmine, runs], axis=1).assign(**{"": None}).to_csv(folder / "mzmine.csv", index=False)
    areas, heights = (X.T.add_prefix("datafile:").add_suffix(f".mzML:{kind}") for kind in ("area", "height"))
    pd.concat([ids.rename("id"), peaks(), areas, heights / 7], axis=1).to_csv(
        folder / "mzmine3.csv", index=False
    )
    xcms = pd.concat([peaks().assign(npeaks=20, control=9, treated=11), X.T], axis=1)
    xcms.assign(adduct="[M+H]+", pcgroup=ids).to_csv(folder / "xcms.csv", na_rep="NA")
    _write_msdial(folder / "msdial.txt", X, sheet)

    X.T.rename_axis("dataMatrix").to_csv(folder / "dataMatrix.tsv", sep="\t", na_rep="NA")
    shuffled.rename_axis("sampleMetadata").to_csv(folder / "sampleMetadata.tsv", sep="\t")
    peaks()[::-1].rename_axis("variableMetadata").to_csv(folder / "variableMetadata.tsv", sep="\t")

    maf = {
        "database_identifier": None,
        "metabolite_identification": FEATURES,
        "mass_to_charge": peaks()["mz"],
        "taxid": 9606,
    }
    pd.concat([pd.DataFrame(maf), X.T], axis=1).to_csv(
        folder / "m_study_maf.tsv", sep="\t", index=False, quoting=1
    )
    isa = {
        "Source Name": "urine",
        "Term Source REF": "",
        "Sample Name": shuffled.index,
        "Factor Value[Group]": shuffled["group"],
    }
    pd.DataFrame(isa).to_csv(folder / "s_study.txt", sep="\t", index=False, quoting=1)

    return {
        "table.csv": {"response": "group"},
        "table.tsv.gz": {"response": "group"},
        "spaces.txt": {"response": "group"},
        "table.parquet": {"response": "group"},
        "spectra.csv": joined,
        "metaboanalyst.csv": {"response": "Label"},
        "study.xlsx": {"response": "group", "samples": f"{folder}/study.xlsx::Samples"},
        "X.npy": {"response": "y", "samples": folder / "y.npy"},
        "data.npz": {"response": "y"},
        "data.mat::X": {"response": "y"},
        "turned.mat": {"response": "run.y", "samples_in": "columns"},
        "mzmine.csv": {**joined, "missing_value": 0},
        "mzmine3.csv": joined,
        "xcms.csv": joined,
        "msdial.txt": {"response": "Class", "missing_value": 0},
        "dataMatrix.tsv": {
            "response": "group",
            "samples": folder / "sampleMetadata.tsv",
            "annotations": folder / "variableMetadata.tsv",
        },
        "m_study_maf.tsv": {"response": "Factor Value[Group]", "samples": folder / "s_study.txt"},
    }


def write_workbook(path, sheets):
    """Floats are passed as they are spelled, since openpyxl would round them to 16 digits."""
    from openpyxl import Workbook

    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        if isinstance(rows, pd.DataFrame):
            rows = [list(rows.columns), *rows.astype(object).where(rows.notna(), None).to_numpy().tolist()]
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet.iter_rows() for cell in row if isinstance(cell.value, float)):
            cell.value, cell.data_type = repr(cell.value), "n"
    book.save(path)


def _write_msdial(path, X, sheet):
    lead = [
        "Alignment ID",
        "Average Rt(min)",
        "Average Mz",
        "Metabolite name",
        "S/N average",
        "MS/MS spectrum",
    ]
    above = {
        "Class": [*sheet["group"], *["NA"] * 4],
        "File type": [*["Sample"] * len(X), *["NA"] * 4],
        "Injection order": [*range(1, len(X) + 1), *["NA"] * 4],
        "Batch ID": [*sheet["batch"], "Average", "Average", "Stdev", "Stdev"],
    }
    rows = [[""] * (len(lead) - 1) + [name, *labels] for name, labels in above.items()]
    rows.append([*lead, *X.index, *["control", "treated"] * 2])
    for i, (name, mz, rt) in enumerate(peaks().itertuples()):
        rows.append([i, rt, mz, name, 40.5, "50.1:12 77.8:28", *X[name].fillna(0), 1e3, 2e3, 10, 20])
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
