"""The CUDA source compiles for real GPUs, and fits them. This needs CuPy and NVRTC, but no driver."""

import re

import pytest

from gpuperm_kernels.cuda.source import Team, fused_source, source
from gpuperm_kernels.plan import Plan
from gpuperm_kernels.recipe import Readout, Recipe

nvrtc = pytest.importorskip("cupy.cuda.nvrtc")


def loop(size, number_type, n_updates, n_responses, recipe, readout):
    team, plan = Team.of(size, number_type), Plan.of(recipe, readout, 0)
    return fused_source(team, number_type, n_updates, n_responses, plan)


SOURCES = {
    "cut": loop(109, "float64", 2, 1, Recipe(3, 1, tol=1e-3), Readout.BETA_B),
    "large": loop(999, "float32", 2, 1, Recipe(10, 3), Readout.BETA_A),
    "three responses": loop(60, "float32", 2, 3, Recipe(3, 1), Readout.BETA_B),
    "permuted response": loop(108, "float64", 0, 1, Recipe(10), Readout.VIP),
    "O-PLS": loop(7, "float64", 0, 3, Recipe(3, 2, opls=True), Readout.BETA_B),
    "shuffle": source("shuffle.cu", VALUE="double"),
}

DEFAULTS = {
    "columns in float32": ("float32", 2, 1, Recipe(4, 1), Readout.STUDENTIZED),
    "columns in float64": ("float64", 2, 1, Recipe(4, 1), Readout.STUDENTIZED),
    "model test": ("float64", 0, 1, Recipe(10), Readout.BETA_B),
}


def compiled(text, architecture):
    program = nvrtc.createProgram(text, "kernel.cu", [], [])
    try:
        nvrtc.compileProgram(program, [f"--gpu-architecture={architecture}", "--ptxas-options=-v"])
    except nvrtc.NVRTCError:
        pytest.fail(nvrtc.getProgramLog(program))
    return program


@pytest.mark.parametrize("name", SOURCES)
def test_compiles(name):
    assert nvrtc.getCUBIN(compiled(SOURCES[name], "sm_80")).startswith(b"\x7fELF")


@pytest.mark.parametrize("architecture", ["sm_89", "sm_90"])
@pytest.mark.parametrize("n_samples", [127, 1000, 5000])
@pytest.mark.parametrize("name", DEFAULTS)
def test_default_kernels_do_not_spill_and_have_small_frames(name, n_samples, architecture):
    program = compiled(loop(n_samples - 1, *DEFAULTS[name]), architecture)
    report = r"(\d+) bytes stack frame, (\d+) bytes spill stores"
    ((frame, spilled),) = re.findall(report, nvrtc.getProgramLog(program))
    assert int(spilled) == 0
    assert int(frame) <= (1536 if n_samples > 1000 else 512 if name == "model test" else 0)
    # On an RTX card, one stray float64 operation costs as much as sixty others.
    assert (b".f64" in nvrtc.getPTX(program)) == (DEFAULTS[name][0] == "float64")
