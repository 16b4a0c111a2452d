"""The manual's Python examples run as written, and its links lead somewhere."""

import re
import subprocess
import sys

import pytest

from tests.manual import PAGES, blocks

# The reading example needs the example files, and runs with the commands.
WITH_EXAMPLES = [page for page in PAGES if blocks(page, "python") and page.stem != "reading"]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(blocks(page, "python"))
    if "distributed" not in code:
        exec(code, names := {})
        assert len(names) > 1
        return
    pytest.importorskip("distributed")  # its workers are processes, so the page must be a program
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
