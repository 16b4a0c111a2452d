import shutil

import pytest

from gpuperm.execution.backends import choose_backend
from gpuperm_kernels.cuda.device import CudaDevice
from tests.kernels import cuda_on_host


@pytest.fixture(
    scope="module", params=["cpu", "cuda source on the host", pytest.param("cuda", marks=pytest.mark.gpu)]
)
def device(request):
    if request.param in ("cpu", "cuda"):
        return choose_backend(request.param, 0)
    if shutil.which("g++") is None:
        pytest.skip("g++ is not installed")
    return CudaDevice(cuda_on_host.cupy)
