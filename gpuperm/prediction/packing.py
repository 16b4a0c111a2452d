"""The stored form of a predictor: one NumPy archive, without pickle.

The entry ``header`` is JSON with the format's version and all that is not an array. Arrays are named
``predictor/<field>``, ``model/<field>`` and ``preparation/<fitted attribute>``. A new field with a default
keeps old files opening; any other change needs a new `FORMAT_VERSION` and a conversion in `storage.py`.
"""

import io
import json
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuperm._version import __version__

if TYPE_CHECKING:
    from gpuperm.prediction.predictor import Predictor

FILE, FORMAT_VERSION = "predictor.npz", 1


def pack(predictor: "Predictor") -> bytes:
    parts = {
        "predictor": {field.name: getattr(predictor, field.name) for field in fields(predictor)},
        "model": {field.name: getattr(predictor.model, field.name) for field in fields(predictor.model)},
        "preparation": dict(vars(predictor.preparation)),
    }
    del parts["predictor"]["model"], parts["predictor"]["preparation"]
    parts["predictor"]["features"] = predictor.features.tolist()  # an array would pad every name
    parts["preparation"].pop("feature_names_in_", None)
    arrays: dict[str, Any] = {}
    for part, values in parts.items():
        for name in [name for name, value in values.items() if isinstance(value, np.ndarray)]:
            arrays[f"{part}/{name}"] = values.pop(name)
    header = {"format_version": FORMAT_VERSION, "gpuperm": __version__, **parts}
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, header=np.array(json.dumps(header).encode()), **arrays)
    return buffer.getvalue()
