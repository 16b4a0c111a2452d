"""The CUDA source for one kind of refit, with the shape of its teams of threads."""

from importlib.resources import files
from typing import NamedTuple

from gpuperm_kernels import limits
from gpuperm_kernels.plan import Plan
from gpuperm_kernels.recipe import Readout

C_TYPES = {"float64": "double", "float32": "float", "int32": "int"}

BLOCK = 128
WARP = 32

ITEMS = {"float32": 8, "float64": 4}
"""Coordinates per thread that a team is sized for: more mean fewer sums, but more registers."""

LARGEST_TEAM_IN_REGISTERS = 256
"""A larger block would leave each thread too few registers, so its vectors are in cached memory."""

LARGEST_TEAM = 512
THREADS_IN_REGISTERS = 384


class Team(NamedTuple):
    """`n_threads` share a refit, and each holds `n_items` of its coordinates."""

    n_threads: int
    n_items: int

    @classmethod
    def of(cls, size: int, number_type: str) -> "Team":
        n_threads = min(LARGEST_TEAM, 1 << ((size - 1) // ITEMS[number_type]).bit_length())
        return cls(n_threads, -(-size // n_threads))

    @property
    def block(self) -> int:
        return self.n_threads if self.n_threads > WARP else BLOCK


def source(file_name: str, **definitions: object) -> str:
    header = "".join(f"#define {name} {value}\n" for name, value in definitions.items())
    return f"{header}#line 1\n{files(__package__).joinpath(file_name).read_text('utf-8')}"


def fused_source(team: Team, number_type: str, n_updates: int, n_responses: int, plan: Plan) -> str:
    numbers = limits.LIMITS[number_type]._asdict() | vars(limits)
    in_registers = team.n_threads <= LARGEST_TEAM_IN_REGISTERS
    return source(
        "fused.cu",
        REAL=C_TYPES[number_type],
        BLOCK=team.block,
        LEAST_BLOCKS=max(1, THREADS_IN_REGISTERS // team.block),
        TEAM=team.n_threads,
        ITEMS=team.n_items,
        IN_REGISTERS=int(in_registers),
        N_UPDATES=n_updates,
        N_RESPONSES=n_responses,
        **{name.upper(): value for name, value in plan._asdict().items() if name != "n_kept"},
        **{statistic.name: statistic.value for statistic in Readout},
        **{name.upper(): value for name, value in numbers.items() if type(value) is int},
        **{name.upper(): f"Real({value})" for name, value in numbers.items() if type(value) is float},
    )
