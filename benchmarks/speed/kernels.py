"""Benchmark inputs: the samples with different macro values, and generated kernels of any size."""

import json
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

SAMPLES = Path(__file__).resolve().parents[2] / "samples"

_LANES = (1, 2, 4, 8, 16)
_MACROS: dict[str, list[dict[str, int]]] = {
    "axpy": [{"LANES": lanes} for lanes in _LANES],
    "vector_add_simd": [{"LANES": lanes} for lanes in _LANES],
    "fir": [{"TAPS": taps} for taps in range(8, 65, 8)],
    "gemv": [{"STEP": step} for step in (1, 2, 4, 8, 16, 32, 64)],
    "reduction": [{"PARTIAL_SUMS": sums} for sums in range(2, 17, 2)],
    "stencil": [{"WIDTH": width} for width in (320, 640, 800, 1024, 1280, 1920, 2560, 3840)],
    "matrix_multiply": [{"TILE": t, "LANES": n} for t in (8, 16, 32, 64) for n in (1, 2, 4)],
}
_NONSTANDARD_SAMPLE = "channel_pipeline"  # clang does not support channels


def read_sample_designs() -> list[dict[str, Any]]:
    return [json.loads(line) for line in (SAMPLES / "designs.jsonl").read_text().splitlines()]


def generate_macro_designs() -> Iterator[dict[str, Any]]:
    """Yield a distinct program per sample and macro setting, with the sample's workload."""
    for design in read_sample_designs():
        for launch in design["workloads"][0]["launches"]:
            launch.pop("local_size", None)  # use the kernel's size, which a macro may set
        for defines in _MACROS.get(design["id"], ()):
            yield {**design, "defines": defines}


def write_kernel_directory(directory: Path, count: int) -> list[Path]:
    """Write `count` kernels to `directory`, cycling through the samples and their macro values."""
    directory.mkdir()
    names = sorted(path.stem for path in SAMPLES.glob("*.cl") if path.stem != _NONSTANDARD_SAMPLE)
    settings = {name: cycle(_MACROS.get(name, [{}])) for name in names}
    for index, name in enumerate(islice(cycle(names), count)):
        macros = "".join(f"#define {k} {v}\n" for k, v in next(settings[name]).items())
        text = (SAMPLES / f"{name}.cl").read_text()
        (directory / f"{name}_{index}.cl").write_text(macros + text)
    return sorted(directory.iterdir())


def generate_long_kernel(line_count: int) -> str:
    """Return a kernel of `line_count` lines that repeats a load, arithmetic, branch and store."""
    steps = "".join(
        f"    float v{n} = x[i * {n + 1} + n] * {n}.5f + sum;\n"
        f"    if (v{n} > {n}.0f)\n"
        f"        sum -= v{n};\n"
        f"    y[i + n * {n}] = sum;\n"
        for n in range(line_count // 4)
    )
    return (
        "kernel void steps(global const float *restrict x, global float *restrict y, int n) {\n"
        f"    int i = get_global_id(0);\n    float sum = 0.0f;\n{steps}}}\n"
    )


def generate_many_kernels(count: int) -> str:
    text = (SAMPLES / "matrix_multiply.cl").read_text()
    return "".join(text.replace("matrix_multiply", f"multiply_{n}") for n in range(count))


def generate_unrolled_kernel(factor: int) -> str:
    return f"""\
kernel void mix(global const uint *restrict x, global uint *restrict y, int n) {{
    for (int i = 0; i < n; i++) {{
        uint hash = i;
        #pragma unroll
        for (int k = 0; k < {factor}; k++)
            hash = (hash ^ x[i * {factor} + k]) * 16777619u + (hash >> 7);
        y[i] = hash;
    }}
}}
"""


def generate_perfect_nest(depth: int) -> str:
    loops = "".join(f"for (int i{n} = 0; i{n} < n; i{n}++)\n" for n in range(depth))
    return f"kernel void nest(global float *restrict y, int n) {{\n{loops}y[i0] += 1.0f;\n}}\n"


def generate_imperfect_nest(depth: int) -> str:
    """Return a nest in which every loop loads before its inner loop, and stores after it."""
    heads = "".join(
        f"for (int i{n} = 0; i{n} < n; i{n}++) {{\nsum += x[i{n} * {n + 1}];\n"
        for n in range(depth)
    )
    tails = "".join(f"y[i{n}] = sum;\n}}\n" for n in reversed(range(depth)))
    return (
        "kernel void nest(global const float *restrict x, global float *restrict y, int n) {\n"
        f"float sum = 0.0f;\n{heads}{tails}}}\n"
    )
