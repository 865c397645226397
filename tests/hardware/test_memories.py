"""On-chip memories. A RAM block stores 2 KiB and has two ports, or four if double-pumped."""

import pytest


@pytest.fixture
def estimate_memory(snippet):
    def estimate_memory(body, **settings):
        (memory,) = snippet(body, **settings).kernels[0].memories
        return memory

    return estimate_memory


def make_local_array_body(read_count, write_count, attribute=""):
    """Return a body with a local array whose addresses are data-dependent, to defeat banking."""
    stores = "".join(f"m[a[ID + {100 * n}]] = ID + {n};" for n in range(write_count))
    loads = " + ".join(f"m[a[ID + {1000 + 100 * n}]]" for n in range(read_count))
    return f"local int {attribute} m[512]; {stores} SYNC b[ID] = {loads};"


@pytest.mark.parametrize(
    ("read_count", "write_count", "attribute", "replica_count", "double_pumped", "arbitrated"),
    [
        (1, 1, "", 1, False, False),
        (3, 1, "", 1, True, False),
        (4, 1, "", 2, True, False),
        (7, 1, "", 3, True, False),
        (4, 2, "", 2, True, False),
        (4, 3, "", 4, True, False),
        (1, 4, "", 1, True, True),
        (3, 1, "singlepump", 3, False, False),
        (1, 2, "singlepump", 1, False, True),
        (1, 1, "doublepump", 1, True, False),
        (7, 1, "max_replicates(1)", 1, True, True),
    ],
)
def test_replication_pumping_and_arbitration_follow_port_counts(
    estimate_memory, read_count, write_count, attribute, replica_count, double_pumped, arbitrated
):
    body = make_local_array_body(
        read_count, write_count, attribute and f"__attribute__(({attribute}))"
    )
    memory = estimate_memory(body, work_group_size=64)
    assert (memory.reads, memory.writes, memory.banks) == (read_count, write_count, 1)
    assert (memory.replicas, memory.double_pumped, memory.arbitrated) == (
        replica_count,
        double_pumped,
        arbitrated,
    )
    assert memory.ram_blocks >= replica_count * memory.copies


@pytest.mark.parametrize(
    ("shape", "element", "arbitrated"),
    [("[1024][4]", "m[a[ID + i * n]][i]", False), ("[4][1024]", "m[i][a[ID + i * n]]", True)],
)
def test_banks_split_on_the_lowest_dimension(estimate_memory, shape, element, arbitrated):
    body = f"local int m{shape}; UNROLLED(i, 4) {element} = ID; SYNC"
    memory = estimate_memory(f"{body} int s = 0; UNROLLED(i, 4) s += {element}; b[ID] = s;")
    assert memory.arbitrated == arbitrated
    assert arbitrated or (memory.banks, memory.reads, memory.writes) == (4, 1, 1)


def test_simd_lane_index_selects_bank(estimate_memory):
    """Lane k stores to a word whose address is 2 k modulo 8, so the four lanes never conflict."""
    body = "local int m[128]; m[2 * LID] = ID; SYNC b[ID] = m[n];"
    memory = estimate_memory(body, simd=4, work_group_size=64)
    assert not memory.arbitrated
    assert memory.writes < 4


def test_attributes_set_bank_layout(estimate_memory):
    memory = estimate_memory(
        make_local_array_body(1, 1, "__attribute__((numbanks(4), bankwidth(8)))")
    )
    assert (memory.banks, memory.bank_width_bytes) == (4, 8)


@pytest.mark.parametrize(
    ("index", "width_bytes", "read_count"), [("LID", 16, 1), ("a[ID]", None, 4)]
)
def test_consecutive_lanes_share_a_port(estimate_memory, index, width_bytes, read_count):
    body = f"local int m[64]; m[LID] = ID; SYNC b[ID] = m[{index}];"
    memory = estimate_memory(body, simd=4, work_group_size=64)
    assert memory.reads == read_count
    assert width_bytes in (None, memory.bank_width_bytes)


@pytest.mark.parametrize(
    ("words", "size_bytes", "ram_block_count"), [(500, 2048, 1), (5000, 32768, 16)]
)
def test_size_is_rounded_up_to_power_of_two(estimate_memory, words, size_bytes, ram_block_count):
    memory = estimate_memory(
        f"local int m[{words}]; FOR(i, n) m[i] = a[i]; FOR(i, n) b[i] = m[n - i];"
    )
    assert (memory.size_bytes, memory.ram_blocks) == (size_bytes, ram_block_count)


@pytest.mark.parametrize(
    ("attribute", "size_bytes"), [("", 16384), ("__attribute__((local_mem_size(1024)))", 1024)]
)
def test_default_local_argument_size_is_reported(snippet, attribute, size_bytes):
    result = snippet("m[LID] = ID; SYNC b[ID] = m[n];", arguments=f"{attribute} local int *m")
    assert result.kernels[0].memories[0].size_bytes == size_bytes
    assert any("16 KiB" in entry.message for entry in result.assumptions) == (not attribute)


def test_smaller_work_groups_need_more_private_copies(estimate_memory):
    small, large = (
        estimate_memory(make_local_array_body(1, 1), work_group_size=size) for size in (16, 1024)
    )
    assert small.copies > large.copies >= 2
    assert (small.ram_blocks, large.ram_blocks) == (small.copies, large.copies)


@pytest.mark.parametrize(
    ("declaration", "index", "kind"),
    [
        ("int m[16]", "n", "registers"),
        ("int m[17]", "n", "ram"),
        ("int m[255]", "ID", "registers"),
        ("int m[256]", "ID", "ram"),
        ("int __attribute__((register)) m[64]", "n", "registers"),
        ("int __attribute__((memory)) m[4]", "n", "ram"),
    ],
)
def test_memory_kind_of_dynamically_indexed_private_array(
    estimate_memory, declaration, index, kind
):
    body = f"{declaration}; FOR(i, n) m[i] = a[i]; b[0] = m[{index}];"
    assert estimate_memory(body, aoc_version=18.1).kind == kind


def test_constant_indices_need_no_memory(snippet):
    body = "int m[512]; UNROLLED(i, 512) m[i] = n + i; b[ID] = m[3] + m[400];"
    assert snippet(body).kernels[0].memories == ()


@pytest.mark.parametrize(
    ("taps", "ram_block_count"),
    [((2048,), 4), ((1024, 2048), 4), ((1, 2, 2048), 4), (range(1, 65), 0)],
)
def test_delay_line_uses_fifos_between_taps_without_replication(
    estimate_memory, taps, ram_block_count
):
    shift = "UNROLLED(j, 2048) m[2048 - j] = m[2047 - j]; m[0] = a[i];"
    value = " + ".join(f"m[{tap}]" for tap in taps)
    memory = estimate_memory(f"int m[2049]; FOR(i, n) {{ {shift} b[i] = {value}; }}")
    assert (memory.kind, memory.replicas, memory.ram_blocks) == ("delay-line", 1, ram_block_count)


@pytest.mark.parametrize(
    ("entries", "read_count", "ram_block_count"), [(8, 1, 0), (1024, 2, 2), (1024, 3, 4)]
)
def test_constant_table_becomes_dual_port_rom(
    estimate_memory, entries, read_count, ram_block_count
):
    table = f"constant int t[] = {{{', '.join(str(n * n * 2003) for n in range(entries))}}};"
    value = " + ".join(f"t[a[ID + {100 * n}]]" for n in range(read_count))
    memory = estimate_memory(f"b[ID] = {value};", before=table)
    assert (memory.kind, memory.ram_blocks) == ("rom", ram_block_count)


@pytest.mark.parametrize(
    ("pragma", "max_copy_count"), [("", 16), ('_Pragma("max_concurrency 1")', 1)]
)
def test_array_in_pipelined_loop_has_private_copies(estimate_memory, pragma, max_copy_count):
    inner = "int m[512]; FOR(j, 512) m[j] = a[i + j]; FOR(j, 512) b[512 * i + j] = m[511 - j];"
    memory = estimate_memory(f"{pragma} FOR(i, n) {{ {inner} }}", aoc_version=18.1)
    assert min(2, max_copy_count) <= memory.copies <= max_copy_count
    assert memory.ram_blocks == memory.copies


def test_register_limit_applies_per_struct_member(estimate_memory):
    """The aoc 16 report of a task that unpacks such messages lists no RAM for them."""
    body = "message m; m.count = n; UNROLLED(i, 16) m.words[i] = a[i]; b[0] = m.words[n] + m.count;"
    before = "typedef struct { int count; int words[16]; } message;"
    assert estimate_memory(body, before=before, aoc_version=16.1).kind == "registers"


def test_shift_of_a_delay_line_does_not_separate_global_accesses(snippet):
    shift = '_Pragma("unroll") FOR(k, 1024) t[k] = t[k + 1];'
    body = f"{shift} t[1024] = a[i]; b[i] = t[0] + t[1024];"
    (kernel,) = snippet(f'int t[1025]; _Pragma("unroll 8") FOR(i, n) {{ {body} }}').kernels
    assert [memory.kind for memory in kernel.memories] == ["delay-line"]
    assert [access.width_bytes for access in kernel.accesses] == [32, 32]


def test_groups_of_one_work_item_do_not_multiply_a_large_local_memory(snippet):
    """Routed builds of this shape keep two copies, however deep the pipeline is."""
    result = snippet(
        "local float image[76800]; FOR(i, 76800) image[i] = x[i]; SYNC "
        "FOR(i, n) y[ID * n + i] = image[a[ID * n + i]] / 3;",
        work_group_size=1,
    )
    (memory,) = result.kernels[0].memories
    assert memory.copies == 2
    assert result.fit == "fits"


@pytest.mark.parametrize(
    ("body", "is_limited"),
    [
        ("FOR(i, LID) b[ID + i * n] = i; t[LID] = a[ID]; SYNC y[ID] = t[LID ^ n];", True),
        ("t[LID] = a[ID]; SYNC FOR(i, LID) b[ID + i * n] = t[i];", False),
        ("FOR(j, n) { t[LID] = a[j]; SYNC FOR(i, LID) b[ID + i * n] = t[i]; }", True),
    ],
)
def test_two_groups_are_in_flight_if_a_barrier_is_reached_out_of_order(snippet, body, is_limited):
    (memory,) = snippet("local int t[16];" + body, work_group_size=16).kernels[0].memories
    assert (memory.copies == 2) == is_limited


def test_register_multiplexer_is_pipelined_by_index_bit_before_aoc_15(snippet):
    def get_latency_cycles(element_count, aoc_version):
        body = (
            f"int t[{element_count}]; UNROLLED(i, {element_count}) t[i] = a[ID] * i; b[ID] = t[n];"
        )
        (kernel,) = snippet(body, aoc_version=aoc_version).hardware.kernels
        (load,) = (lsu for lsu in kernel.memories[0].lsus if lsu.first_access.op == "load")
        return load.latency_cycles

    assert get_latency_cycles(32, 14.1) == 5 * get_latency_cycles(32, 16.1)
    assert get_latency_cycles(8, 14.1) == get_latency_cycles(8, 16.1)
