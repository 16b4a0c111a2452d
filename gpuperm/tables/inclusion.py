"""What is left out by default, and how ``--include`` takes it back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gpuperm.tables.layout import SetAside
from gpuperm.tables.naming import as_argument, find_name, positions_of, split_list

# Any table may have these; an export adds words of its own.
_WORDS = ("metadata", "blanks", "qcs", "standards")


@dataclass
class Inclusion:
    """`wanted` holds names of samples and features, and words for whole kinds of them."""

    wanted: set[str]
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, items: Sequence[str], names: Sequence[str], words: Sequence[str], where: str) -> "Inclusion":
        """Each of `items` must be one of the `names` or `words`."""
        offered = list(dict.fromkeys([*_WORDS, *words, *names]))
        given = names_in(items, offered)
        return cls({offered[find_name(name, offered, "name", where)] for name in given})

    def left_out(self, aside: SetAside, names: Sequence[str]) -> np.ndarray:
        """Which of the `names` that were set aside stay out. A note says how to take them back."""
        if aside.word in self.wanted or not aside.which.any():
            return np.zeros(len(names), dtype=bool)
        out = aside.which & np.array([name not in self.wanted for name in names])
        if out.any():
            example = as_argument(names[int(np.argmax(out))])
            self.notes.append(
                f"{aside.title} are left out by default. To take them back, add --include {aside.word}, "
                f"or name one, as in --include {example}."
            )
        return out


def names_in(items: Sequence[str], known: Sequence[str]) -> list[str]:
    """A metabolite's name can hold commas, so an item is split only if it is not a name itself."""
    return [name for item in items for name in ([item] if positions_of(item, known) else split_list(item))]
