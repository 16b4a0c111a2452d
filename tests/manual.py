"""The manual's pages, and the examples in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(program, pages=PAGES):
    """The arguments of each shell line that runs `program`, without its comment."""
    shell = "".join(block for page in pages for block in blocks(page, "sh"))
    found = re.findall(rf"(?:^|&& ){program} (.*?)(?: +# .*| &)?$", shell, re.MULTILINE)
    return list(dict.fromkeys(found))
