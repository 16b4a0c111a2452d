"""Files that cannot be read: formats that are known by name, and damage."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_SPECTRA = "Export each spectrum as JCAMP-DX or as two-column text{}, and give the folder."
_SAVE_AS = "Save the table as .xlsx or .csv."
# Each format's suffixes, what it is, and how to get a file that can be read.
_FORMATS = {
    r"rda|rdata": ("an R workspace", 'In R, load() it, then write.csv(x, "table.csv").'),
    r"rds": ("an R object", 'In R, run write.csv(readRDS(file), "table.csv").'),
    r"xls": ("an Excel 97-2003 workbook", _SAVE_AS),
    r"xlsb|ods|numbers": ("a workbook of a kind that is not supported", _SAVE_AS),
    r"spc": ("a Galactic SPC file", _SPECTRA.format("")),
    r"spa|spg": ("a Thermo OMNIC file", _SPECTRA.format("")),
    r"sp": ("a PerkinElmer spectrum", _SPECTRA.format("")),
    r"wdf": ("a Renishaw WiRE file", _SPECTRA.format("")),
    r"mzml|mzxml|mzdata|wiff|mgf|msp": (
        "a file of mass spectra",
        "Make a feature table from the runs, with MZmine, XCMS or MS-DIAL.",
    ),
    r"adat": ("a SomaLogic ADAT file", "Read it with SomaDataIO in R, and save it with write.csv()."),
    r"sav|dta|sas7bdat|jmp|usp": ("a statistics program's own file", "Export the table from it as .csv."),
    r"pkl|pickle": ("a Python pickle, which is never loaded", "Save the table with to_csv or to_parquet."),
    r"h5|hdf5|h5ad": ("an HDF5 file", "Save the table as .csv or Parquet."),
    r"json": ("a JSON file", "Save the table as .csv. Of a mwTab study, download the text version."),
    r"zip|7z|tar|rar": ("an archive", "Unpack it, and give the table or the folder of spectra."),
}
_OPUS = ("a Bruker OPUS file", _SPECTRA.format(" (a data point table)"))
_JCAMP = rb"(\xef\xbb\xbf)?\s*##TITLE ?="
# Files that are known by how they begin, whatever their names.
_BEGINNINGS = {
    rb"\n\n\xfe\xfe": _OPUS,
    rb"RD[XA][23]\n": _FORMATS["rda|rdata"],
    rb"X\n\0\0\0": _FORMATS["rds"],
    rb"\xd0\xcf\x11\xe0": _FORMATS["xls"],
    rb"PK\x03\x04": ("a workbook or an archive", "Rename a workbook to .xlsx, or unpack an archive."),
    rb"\x1f\x8b": ("compressed", "Add .gz to its name."),
    rb"#Consensus features extracted": (
        "the output of OpenMS's TextExporter",
        "Export the features as mzTab-M, or as a feature table with pyOpenMS.",
    ),
    _JCAMP: (
        "a JCAMP-DX file, which holds one spectrum",
        "Put the spectra of a study in one folder, and give the folder.",
    ),
}


def is_jcamp(content: bytes) -> bool:
    return re.match(_JCAMP, content[:1000]) is not None


def refuse_by_name(path: Path) -> None:
    for suffixes, (what, remedy) in _FORMATS.items():
        if re.fullmatch(suffixes, path.suffix[1:], re.IGNORECASE):
            raise ValueError(f"{path.name} is {what}. It cannot be read. {remedy}")


def refuse_by_content(path: Path, content: bytes) -> None:
    """Refuse what was about to be taken for delimited text."""
    for beginning, (what, remedy) in _BEGINNINGS.items():
        if re.match(beginning, content[:1000]):
            raise ValueError(f"{path.name} is {what}. It cannot be read as a table. {remedy}")


@contextmanager
def refusing_damage(path: Path, remedy: str = "Export it again.") -> Iterator[None]:
    """Around a library's reading of a file. Libraries meet damage with exceptions of every class."""
    try:
        yield
    except (ImportError, PermissionError):
        raise
    except Exception as error:
        cause = str(error)[:200] or type(error).__name__
        raise ValueError(
            f"{path.name} is damaged, or cannot be read as a {path.suffix or 'text'} file ({cause}). {remedy}"
        ) from None
