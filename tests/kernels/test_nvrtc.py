"""The CUDA source compiles for real GPUs. This needs CuPy and NVRTC, but no driver."""

import pytest

from gpuperm_kernels.cuda.device import fused_source, source
from gpuperm_kernels.plan import Plan
from gpuperm_kernels.recipe import Readout, Recipe

nvrtc = pytest.importorskip("cupy.cuda.nvrtc")

SOURCES = {
    "default": fused_source(126, 2, 1, Plan.of(Recipe(2, 1), Readout.STUDENTIZED, 0)),
    "cut": fused_source(109, 2, 1, Plan.of(Recipe(3, 1, tol=1e-3), Readout.BETA_B, 0)),
    "large": fused_source(999, 2, 1, Plan.of(Recipe(10, 3), Readout.BETA_A, 0)),
    "three responses": fused_source(60, 2, 3, Plan.of(Recipe(3, 1), Readout.BETA_B, 0)),
    "permuted response": fused_source(108, 0, 1, Plan.of(Recipe(10), Readout.VIP, 0)),
    "O-PLS": fused_source(7, 0, 3, Plan.of(Recipe(3, 2, opls=True), Readout.BETA_B, 0)),
    "shuffle": source("shuffle.cu", VALUE="double"),
}


def compiled(text, architecture):
    program = nvrtc.createProgram(text, "kernel.cu", [], [])
    try:
        nvrtc.compileProgram(program, [f"--gpu-architecture={architecture}"])
    except nvrtc.NVRTCError:
        pytest.fail(nvrtc.getProgramLog(program))
    return nvrtc.getCUBIN(program)


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", SOURCES)
def test_compiles(name, architecture):
    assert compiled(SOURCES[name], architecture).startswith(b"\x7fELF")
