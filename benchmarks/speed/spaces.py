"""The design spaces of the `explore` benchmarks, each as command-line arguments.

Spaces that use `{checkouts}` need these repositories in the `--checkouts` directory:
https://github.com/CNugteren/CLBlast and https://github.com/sgrauerg/polybenchGpu.
"""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from kernels import SAMPLES

from estimator.cli import explore
from estimator.cli.parser import CommandParser
from estimator.exploration.explorer import ExplorationPlan

_POLYBENCH = "{checkouts}/polybenchGpu/OpenCL"
_KERNELS = "{checkouts}/CLBlast/src/kernels"
AXPY = (
    f"{_KERNELS}/common.opencl {_KERNELS}/level1/level1.opencl {_KERNELS}/level1/xaxpy.opencl "
    "--kernel XaxpyFastest --arg n=4194304"
)
_GEMM_PARTS = " ".join(f"{_KERNELS}/level3/xgemm_part{n}.opencl" for n in "1234")
GEMM = (
    f"{_KERNELS}/common.opencl {_GEMM_PARTS} "
    "--arg kSizeM=1024 --arg kSizeN=1024 --arg kSizeK=1024 --arg b_offset=0 --arg c_offset=0"
)
_SQUARE_LAUNCH = "--global-size 1024,1024 --arg n=1024"

# The search's hyperparameters were tuned on these spaces.
TUNING_SPACES = {
    "gemv": "{samples}/gemv.cl --global-size 4096 --arg columns=4096",
    "matrix_multiply": f"{{samples}}/matrix_multiply.cl {_SQUARE_LAUNCH}",
    "gemm_naive": f"{{samples}}/gemm_naive.cl {_SQUARE_LAUNCH}",
    "tiles": f"{{samples}}/matrix_multiply.cl {_SQUARE_LAUNCH} --param TILE=4..64*2 "
    "--param LANES=1..16*2 --where 'LANES <= TILE' --vary compute-units",
    "axpy": f"{AXPY} --global-size 'n/(WPT*VW)' --param WGS=64..2048*2 --param WPT=1..8*2 "
    "--param VW=1..16*2 --vary compute-units",
    "gesummv": f"{_POLYBENCH}/GESUMMV/gesummv.cl --global-size 4096 --arg n=4096",
}
HELD_OUT_SPACES = {
    "gemm_transposed": f"{{samples}}/gemm_transposed.cl --kernel gemm {_SQUARE_LAUNCH}",
    "gemm_naive, a10gx": f"{{samples}}/gemm_naive.cl {_SQUARE_LAUNCH} --board a10gx",
    "gemv, minimum area": f"{TUNING_SPACES['gemv']} --objective area --max-time 10",
    "sparse": "{samples}/sparse_matrix_vector.cl --global-size 65536 --arg rows=65536 "
    "--trips 13=30",
    "syrk": f"{_POLYBENCH}/SYRK/syrk.cl --global-size 1024,1024 --arg ni=1024 --arg nj=1024",
    "atax": f"{_POLYBENCH}/ATAX/atax.cl --global-size '*:4096' --arg '*:nx=4096' "
    "--arg '*:ny=4096' --vary unroll,compute-units",
    "xgemm": f"{GEMM} --global-size 'kSizeM*MDIMC/MWG,kSizeN*NDIMC/NWG' -DKWG=32 -DKWI=2 "
    "-DMDIMA=MDIMC -DNDIMB=NDIMC -DSB=SA --param MWG=16..64*2 --param NWG=16..64*2 "
    "--param MDIMC=8..32*2 --param NDIMC=8..32*2 --param VWM=1..4*2 --param VWN=1..4*2 "
    "--param SA=0,1 --where 'MWG % (MDIMC*VWM) == 0 && NWG % (NDIMC*VWN) == 0'",
    "xgemv, transposed": f"{_KERNELS}/common.opencl {_KERNELS}/level2/xgemv.opencl "
    f"{_KERNELS}/level2/xgemv_fast.opencl --kernel XgemvFastRot --global-size 2048 --arg m=2048 "
    "--arg n=2048 --arg a_ld=2048 -DWGS1=8 -DWGS2=8 --param WGS3=16..128*2 --param WPT3=1..32*2 "
    "--param VW3=1..8*2 --where 'WPT3 % VW3 == 0 && WGS3 >= WPT3' --vary compute-units",
    "jacobi2d": f"{_POLYBENCH}/JACOBI2D/jacobi2D.cl --global-size '*:1024,1024' --arg '*:n=1024' "
    "--work-group-size '*:64,1' --vary simd,compute-units",
    "2mm": f"{_POLYBENCH}/2MM/2mm.cl --global-size '*:1024,1024' --vary unroll,compute-units",
    "gemm_naive, 35% of the chip": f"{TUNING_SPACES['gemm_naive']} --limit 35",
}


def select_spaces(
    spaces: Mapping[str, str], checkouts: Path | None
) -> Iterator[tuple[str, list[str]]]:
    """Yield the name and arguments of each space whose sources are available."""
    for name, line in spaces.items():
        if checkouts or "{checkouts}" not in line:
            words = shlex.split(line)
            yield name, [word.format(samples=SAMPLES, checkouts=checkouts) for word in words]


def plan_from_arguments(arguments: list[str]) -> ExplorationPlan:
    parser = CommandParser()
    explore.add_options(parser)
    return explore.create_plan(parser.parse_options(arguments))
