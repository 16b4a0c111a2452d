"""Open a stored predictor, or say why there is none. `packing.py` describes the file."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from gpuperm._version import __version__
from gpuperm.data.preparation import Preparation
from gpuperm.prediction.linear import LinearModel
from gpuperm.prediction.packing import FILE, FORMAT_VERSION
from gpuperm.prediction.predictor import Predictor

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_MISFIT = (LookupError, TypeError, ValueError, AttributeError)


def load_predictor(folder: str | PathLike[str]) -> Predictor:
    """From the folder of a run, or from its predictor.npz alone."""
    folder = Path(folder).expanduser()
    if not (path := folder if folder.is_file() else folder / FILE).is_file():
        raise ValueError(_why_absent(folder))
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(path.read_bytes()), allow_pickle=False) as archive:
            header = json.loads(archive["header"].item())
            version, writer, _ = header["format_version"], header["gpuperm"], header["predictor"]
            if version <= FORMAT_VERSION:
                return _rebuild(header, archive)
    except (*_DAMAGE, *_MISFIT) as error:
        raise ValueError(
            f"{path} is damaged, or is not a gpuperm predictor ({error}). "
            "Restore it from a copy, or run again."
        ) from error
    raise ValueError(
        f"{path} has format version {version}, written by gpuperm {writer}; gpuperm {__version__} "
        f"reads predictors up to version {FORMAT_VERSION}. Upgrade gpuperm to use it."
    )


def _rebuild(header: dict[str, Any], archive: Mapping[str, np.ndarray]) -> Predictor:
    def part(name: str) -> dict[str, Any]:
        values = {key: tuple(item) if isinstance(item, list) else item for key, item in header[name].items()}
        return values | {key.partition("/")[2]: archive[key] for key in archive if key.startswith(f"{name}/")}

    own, learned = part("predictor"), part("preparation")
    own["features"], model = np.array(own["features"], object), LinearModel(**part("model"))
    preparation = Preparation(**{name: value for name, value in learned.items() if not name.endswith("_")})
    for name in (name for name in learned if name.endswith("_") and not name.startswith("_")):
        setattr(preparation, name, learned[name])
    if len(set(own["features"])) == len(own["features"]):
        preparation.feature_names_in_ = own["features"]
    usable = preparation.status_ == "usable"
    if (len(usable), usable.sum()) != (len(own["features"]), len(model.means)):
        raise ValueError("its features do not fit its model")
    return Predictor(**own, preparation=preparation, model=model)


def _why_absent(folder: Path) -> str:
    try:
        run = json.loads((folder / "run.json").read_bytes())
        is_old, was_written = run["format_version"] < 2, FILE in run["files"]
    except (OSError, *_MISFIT):
        return f"{folder} holds no model, nor any run. Give the folder that gpuperm model wrote with --out."
    if is_old:
        return f"{folder} holds no model, because gpuperm 0.2.0 stored none. Run its command again."
    if was_written:
        return f"{folder} holds no model: its {FILE} was removed. Restore it, or run again."
    return (
        f"{folder} holds no model. gpuperm model stores one with --out, and so does gpuperm features if it "
        "runs the model test and the response is not an interaction."
    )
