"""Tell the files that gpuperm wrote from the user's, by the digests in run.json."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SUMMARY = "run.json"

_SIGNATURES = {
    ".csv": rb"\A(\xef\xbb\xbf)?(feature,(response,)?coef,z,|measure,value,|method,q2,).*\r\n\Z",
    "frequencies.csv": rb"\A(\xef\xbb\xbf)?feature,.*\r\n\Z",
    ".html": rb"gpuperm report</title>.*</html>\s*\Z",
    ".npz": rb"header\.npy",
    ".svg": rb"Matplotlib.*</svg>\s*\Z",
    ".png": rb"Matplotlib",
}
_COPYING_SECONDS = 5
"""Copying a folder can leave its files slightly younger than its run.json."""


def seal(run: Mapping[str, Any], files: Mapping[str, bytes]) -> bytes:
    """The content of run.json: `run`, the list of files, and a digest of each and of itself."""
    digests = {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)}
    run = {**run, "files": sorted([*files, SUMMARY]), "sha256": digests}
    digests[SUMMARY] = _own_digest(run)
    return json.dumps(run, indent=2, allow_nan=False).encode() + b"\n"


def _own_digest(run: Mapping[str, Any]) -> str:
    others = {name: digest for name, digest in run["sha256"].items() if name != SUMMARY}
    return hashlib.sha256(json.dumps({**run, "sha256": others}).encode()).hexdigest()


@dataclass(frozen=True)
class Record:
    """What one run.json says that its run wrote. That of release 0.2.0 has no digests."""

    path: Path
    names: frozenset[str]
    digests: Mapping[str, str] | None
    written_at: float

    @classmethod
    def read(cls, path: Path) -> "Record | None":
        """None unless `path` is a run.json of gpuperm's. An edited one vouches for no file."""
        try:
            run = json.loads(path.read_bytes())
            digests = run.get("sha256")
            if digests is None and "gpuperm" not in run["versions"]:
                return None
            if digests is not None and digests.get(SUMMARY) != _own_digest(run):
                digests = {}
            return cls(path, frozenset(run["files"]), digests, path.stat().st_mtime)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def wrote(self, folder: Path, name: str) -> bool:
        """Whether this run wrote the file, and nobody has changed it since."""
        path = folder / name
        if name not in self.names or path.is_symlink() or not path.is_file():
            return False
        if name == SUMMARY:
            return path == self.path and self.digests != {}
        if self.digests is not None:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() == self.digests.get(name)
        # A run writes run.json last, so a younger file was changed; an older stranger fails the signature.
        signature = _SIGNATURES.get(name) or _SIGNATURES[path.suffix]
        is_younger = path.stat().st_mtime > self.written_at + _COPYING_SECONDS
        return not is_younger and re.search(signature, path.read_bytes(), re.DOTALL) is not None
