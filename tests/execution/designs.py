"""Runs with designs, of which release 0.2.0 wrote the checkpoints in `format_1`."""

import numpy as np

_ROWS = np.arange(24)
_BLOCKS, _PAIRS, _CROSSING = _ROWS // 4 % 2, _ROWS // 2, _ROWS // 3 % 2

DESIGNS = {
    "features-blocks": ("fixed", {"blocks": _BLOCKS}),
    "features-pairs": ("fixed", {"groups": _PAIRS, "blocks": _BLOCKS}),
    "features-crossing": ("fixed", {"groups": _PAIRS, "blocks": _CROSSING}),
    "model-whole-groups": ("model", {"groups": _ROWS % 12}),
    "model-blocks": ("model", {"blocks": _BLOCKS}),
    "model-pairs": ("model", {"groups": _PAIRS}),
    "model-crossing": ("model", {"groups": _PAIRS, "blocks": _CROSSING}),
    # "model-supplied": ("model", {"groups": _PAIRS, "blocks": _CROSSING, "cv": _PAIRS % 3}),
}
