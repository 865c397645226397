"""Pins the shipped costs to placed and routed builds.

Each kernel is written here, and describes the same hardware as the published one. Area is compared
without the board's overhead, which would hide an error in the costs. The builds are from:

- Jiang et al., *Boyi*, FPGA 2020: DE5a-Net, aoc 16.1.
- Gautier, Althoff, Meng and Kastner, *Spector*, FPT 2016: DE5-Net, aoc 14.1.
- maony/cnn-soc: DE1-SoC, aoc 15.1.
"""

from typing import NamedTuple

import pytest

TILED_PRODUCT = """
__attribute__((reqd_work_group_size(64, 64, 1)))
kernel void multiply(global float *restrict product, global float *left, global float *right,
                     int inner_size, int column_count) {
    local float left_tile[64][64], right_tile[64][64];
    int column = get_local_id(0), row = get_local_id(1);
    int first = 64 * get_group_id(1) * inner_size, right_base = 64 * get_group_id(0);
    float dot = 0;
    for (int base = first; base < first + inner_size; base += 64) {
        left_tile[row][column] = left[base + row * inner_size + column];
        right_tile[column][row] = right[right_base + row * column_count + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (int k = 0; k < 64; k++) dot += left_tile[row][k] * right_tile[column][k];
        barrier(CLK_LOCAL_MEM_FENCE);
        right_base += 64 * column_count;
    }
    product[get_global_id(1) * get_global_size(0) + get_global_id(0)] = dot;
}"""
NESTED_PRODUCT = """
kernel void multiply(global float *restrict product, global float *left, global float *right,
                     int inner_size, int column_count, int row_count) {
    for (int row = 0; row < row_count; row++)
        for (int column = 0; column < column_count; column++) {
            float dot = 0;
            for (int k = 0; k < inner_size; k++)
                dot += left[row * inner_size + k] * right[k * column_count + column];
            product[row * column_count + column] = dot;
        }
}"""
CHANNEL_FILTER = """
#pragma OPENCL EXTENSION cl_altera_channels : enable
channel int elements;
kernel void produce(global int *data, uint count) {
    for (int i = 0; i < count; i++) write_channel_altera(elements, data[i]);
}
kernel void filter(global int *data, uint count, int rejected) {
    for (int i = 0, kept_count = 0; i < count; i++) {
        int element = read_channel_altera(elements);
        if (element != rejected) data[kept_count++] = element;
    }
}"""
SPARSE_PRODUCT = """
__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void multiply(global const uint *restrict starts, global const uint *restrict columns,
                     global const float *restrict values, constant float *restrict vector,
                     global float *restrict result, uint row_count) {
    size_t row = get_global_id(0);
    if (row >= row_count) return;
    float dot = result[row];
    for (size_t k = starts[row], end = starts[row + 1]; k < end; k++)
        dot += values[k] * vector[columns[k]];
    result[row] = dot;
}"""
RECTIFIER = """
__attribute__((reqd_work_group_size(1, 1, 1)))
kernel void rectify(global float *restrict source, global float *restrict target) {
    int i = get_global_id(0);
    target[i] = source[i] < 0 ? 0 : source[i];
}"""

DE5A = {"board": "de5a_net_e1", "aoc_version": "16.1"}
DE5 = {"board": "de5net_a7", "aoc_version": "14.1"}
DE1 = {"board": "de1soc_sharedonly", "aoc_version": "15.1"}


class Build(NamedTuple):
    source: str
    settings: dict
    alms: int
    ram_blocks: int
    dsps: int
    fmax_mhz: float


BUILDS = {
    "tiled": Build(TILED_PRODUCT, DE5A, 55_483, 744, 72, 268.75),
    "tiled, SIMD 4": Build(TILED_PRODUCT, DE5A | {"simd": 4}, 70_694, 753, 264, 248.33),
    "tiled, SIMD 16": Build(TILED_PRODUCT, DE5A | {"simd": 16}, 132_046, 1561, 1032, 212.5),
    "tiled, SIMD 2, 4 units": Build(
        TILED_PRODUCT, DE5A | {"simd": 2, "compute_units": 4}, 118_059, 2148, 544, 248.33
    ),
    "nested": Build(NESTED_PRODUCT, DE5A, 47_177, 367, 7, 291.67),
    "channel": Build(CHANNEL_FILTER, DE5A, 44_989, 267, 0, 397.5),
    "sparse": Build(SPARSE_PRODUCT, DE5, 46_867, 483, 1, 280.42),
    "sparse, 4 units": Build(SPARSE_PRODUCT, DE5 | {"compute_units": 4}, 69_347, 846, 4, 262.6),
    "rectifier": Build(RECTIFIER, DE1, 5052, 37, 0, 152.36),
}


@pytest.mark.parametrize("build", BUILDS.values(), ids=BUILDS)
def test_estimate_is_close_to_the_build(estimate, build):
    result = estimate(build.source, **build.settings)
    overhead = result.shared_area["board"]
    assert result.area.alms - overhead.alms == pytest.approx(build.alms - overhead.alms, rel=0.4)
    assert result.area.ram_blocks - overhead.ram_blocks == pytest.approx(
        build.ram_blocks - overhead.ram_blocks, rel=0.3
    )
    assert result.area.dsps == pytest.approx(build.dsps, rel=0.02, abs=1)
    assert result.fmax_mhz == pytest.approx(build.fmax_mhz, rel=0.3)
