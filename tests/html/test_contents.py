"""The contents of the HTML page match the `Estimate`."""

from math import log10

import pytest

from estimator.formatting import format_duration


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)  # Firefox omits file requests
def test_file_request_is_collected(tab):
    tab.open_page("<img src='missing.png'>")
    assert tab.path.with_name("missing.png").as_uri() in tab.collect_errors()


def test_script_error_is_collected(tab):
    tab.open_page("<script>throw Error('broken')</script>")
    assert any("broken" in error for error in tab.collect_errors())


def test_summary_headlines_match_estimate(tab, loop_estimate):
    tab.open_page(loop_estimate)
    fit, fmax, time, bottleneck = tab.get_texts(".headline")
    assert fit == "Fits"
    assert fmax.startswith(f"{loop_estimate.fmax_mhz:.0f} MHz")
    assert time.startswith(format_duration(loop_estimate.workloads[0].time_ms))
    assert bottleneck == "Loop design.cl:7"
    assert "loop-carried-dependency" in tab.get_texts("#summary .finding b")


def test_resource_bar_matches_area_and_range(tab, matrix_estimate):
    tab.open_page(matrix_estimate)
    bar = tab.get_rectangles(".resource .bar")[0]
    end = tab.get_rectangles(".resource:first-of-type .fill")[-1]["right"]
    whisker = tab.get_rectangles(".whisker")[0]
    drawn = [(x - bar["left"]) / bar["width"] for x in (whisker["left"], end, whisker["right"])]
    low, high = matrix_estimate.ranges["alms"]
    fractions = [
        alms / matrix_estimate.capacity.alms for alms in (low, matrix_estimate.area.alms, high)
    ]
    assert drawn == pytest.approx(fractions, abs=0.005)


def test_over_capacity_segments_stay_inside_bar(tab, estimate):
    source = """
        __kernel void k(__global int *a) {
            __local int table[1 << 22];
            table[a[0]] = get_local_id(0);
            barrier(CLK_LOCAL_MEM_FENCE);
            a[get_global_id(0)] = table[a[1]];
        }
    """
    tab.open_page(estimate(source))
    assert tab.get_texts(".headline")[0] == "Too large"
    assert tab.get_texts(".resource:has(.excess) p b") == ["M20K RAM blocks"]
    ends = [fill["right"] for fill in tab.get_rectangles(".resource .fill")]
    assert max(ends) <= tab.get_rectangles(".resource .bar")[0]["right"] + 1


def test_top_line_by_area_is_unrolled_arithmetic(tab, matrix_estimate):
    tab.open_page(matrix_estimate)
    assert tab.get_rows(".top-lines tbody tr")[0][:2] == [
        "line 31",
        "sum += a_tile[y][k] * b_tile[x][k];",
    ]


def test_source_files_are_listed_and_highlighted(tab, loop_estimate):
    tab.open_page(loop_estimate)
    assert tab.get_texts(".file h3") == ["design.cl", "energy.h"]
    for index, text in enumerate(loop_estimate.hardware.program.sources.values()):
        assert tab.evaluate_all(f"#file-{index} .line code", "e.textContent") == text.splitlines()
    assert tab.get_texts("#L1-1 .type") == ["float", "float"]
    assert tab.get_texts("#L1-3 .keyword") == ["return"]


def test_heat_column_matches_line_areas(tab, loop_estimate):
    tab.open_page(loop_estimate)
    alms = [int(text.replace(",", "") or 0) for text in tab.get_texts(".heat")]
    assert sum(alms) == loop_estimate.kernels[0].area.alms
    fractions = tab.evaluate_all(".heat", "e.style.getPropertyValue('--fraction')")
    assert fractions[alms.index(max(alms))] == "100%"
    tab.select_option("#heat", "DSPs")
    assert tab.get_texts("#L1-3 .heat") == ["1"]  # a float multiply uses one DSP block on Stratix V
    assert tab.get_texts("#L0-9 .heat") == [""]


def test_findings_and_ii_annotate_source_lines(tab, loop_estimate):
    tab.open_page(loop_estimate)
    assert "loop-carried-dependency" in tab.get_texts("#L0-7 + .annotations summary b")
    assert tab.get_texts("#L0-7 .badge.bad") == [f"II {loop_estimate.kernels[0].loops[1].ii}"]
    assert len(tab.get_texts("#findings .finding")) == len(loop_estimate.findings)


def test_pipeline_is_ordered_by_cycle_in_nested_loops(tab, loop_estimate):
    tab.open_page(loop_estimate)
    cycles = [int(text) for text in tab.get_texts("#pipelines .cycle")]
    assert cycles == sorted(cycles)
    outer, inner = tab.get_rectangles("#pipelines .frame")
    load, multiply, add, store = (
        tab.get_rectangles(f"#pipelines .box.{kind}[data-line={line}]")[0]
        for kind, line in [
            ("global", "L0-8"),
            ("float", "L1-3"),
            ("float", "L0-9"),
            ("global", "L0-11"),
        ]
    )
    y_positions = [outer["top"], inner["top"], load["top"], multiply["top"], add["top"]]
    y_positions += [inner["bottom"], store["top"], outer["bottom"]]
    assert y_positions == sorted(set(y_positions))
    assert tab.get_texts(".box.global[data-line=L0-8] text")[-1].endswith("LSU")


def test_recurrence_and_critical_path_are_highlighted(tab, loop_estimate):
    tab.open_page(loop_estimate)
    assert tab.get_texts(".box.recurrence .name") == ["sum", "float add"]
    assert len(tab.get_texts(".wire.recurrence")) == 2
    assert {"load signal", "float multiply"} <= set(tab.get_texts(".box.critical .name"))


def test_no_two_boxes_overlap(tab, matrix_estimate):
    tab.open_page(matrix_estimate)
    boxes = tab.get_rectangles("#pipelines .box rect")
    for index, box in enumerate(boxes):
        for other in boxes[:index]:
            sides = [("right", "left"), ("bottom", "top")]
            assert any(box[end] <= other[start] or other[end] <= box[start] for end, start in sides)


def test_loop_tree_shows_nesting_and_ii(tab, loop_estimate):
    tab.open_page(loop_estimate)
    outer, inner = tab.get_rectangles(".branch a")
    assert inner["left"] > outer["left"]
    location, header, ii_text, *_ = tab.get_rows(".tree tr:has(.branch)")[1]
    assert (location, header) == ("design.cl:7", "for (int i = 0; i < length; i++) {")
    assert ii_text == str(loop_estimate.kernels[0].loops[1].ii)
    assert "sum" in tab.get_texts(".tree .cause code")


def test_memory_cards_show_banks_replicas_and_ports(tab, matrix_estimate):
    tab.open_page(matrix_estimate)
    names = [text.split()[0] for text in tab.get_texts(".memory h3")]
    assert sorted(names) == ["a_tile", "b_tile"]
    for memory in matrix_estimate.kernels[0].memories:
        card = f".memory:nth-child({names.index(memory.name) + 1})"
        assert tab.get_texts(f"{card} dd") == [
            f"{memory.banks} x {memory.bank_width_bytes} B",
            str(memory.replicas),
            str(memory.copies),
            f"{memory.reads}R {memory.writes}W",
        ]
        drawn = tab.evaluate_all(f"{card} .banks div", "e.children.length")
        assert drawn == [min(memory.banks, 16)] * min(memory.replicas, 4)


def test_memory_card_lists_accessing_lines(tab, estimate):
    source = """
        __kernel void k(__global int *a) {
            __local int table[256];
            table[get_local_id(0)] = a[0];
            barrier(CLK_LOCAL_MEM_FENCE);
            a[get_global_id(0)] = table[a[1]] * table[a[2]];
        }
    """
    tab.open_page(estimate(source))
    assert tab.get_texts(".accessors li") == ["line 5 2 loads of 4 B", "line 3 1 store of 4 B"]
    tab.click_element(".accessors a", "line 3")
    assert "store table" in tab.get_texts(".box.selected .name")


def test_system_diagram_is_in_dataflow_order(tab, channel_estimate):
    tab.open_page(channel_estimate)
    flow = ["read_samples", "raw", "moving_average", "smooth", "write_samples"]
    assert tab.get_texts("#system .name") == ["Global memory", *flow, "Global memory"]
    assert len(tab.get_texts("#system .wire")) == 6


def test_compute_unit_chain_is_drawn_below_producer(tab, estimate):
    source = """
        #pragma OPENCL EXTENSION cl_altera_channels : enable
        channel int link[5];
        __kernel void first(int n) { while (n--) write_channel_altera(link[0], n); }
        __attribute__((max_global_work_dim(0), autorun, num_compute_units(4)))
        __kernel void stage(void) {
            int id = get_compute_id(0);
            while (1) write_channel_altera(link[id + 1], read_channel_altera(link[id]) + 1);
        }
        __kernel void last(__global int *a) { *a = read_channel_altera(link[4]); }
    """
    tab.open_page(estimate(source))
    assert tab.get_texts("#system .name")[:2] == ["first", "5 x link"]
    assert len(tab.get_texts("#system .wire.upward")) == 1


def test_time_is_split_into_transfers_launch_and_kernel(tab, loop_estimate):
    tab.open_page(loop_estimate)
    workload, bar = loop_estimate.workloads[0], tab.get_rectangles(".bar.tall")[0]
    widths = [fill["width"] / bar["width"] for fill in tab.get_rectangles(".bar.tall .fill")]
    names = [title.split(":")[0] for title in tab.evaluate_all(".bar.tall .fill", "e.title")]
    assert names[:3] == ["host to device", "launch", "kernel"]
    kernel_ms = workload.time_ms - workload.launch_overhead_ms
    assert widths[2] == pytest.approx(kernel_ms / workload.end_to_end_ms, abs=0.01)


def test_bottleneck_without_matching_launch_uses_first_launch(tab, loop_estimate):
    workload = loop_estimate.workloads[0]
    relocated = workload.bottleneck._replace(location=loop_estimate.kernels[0].location)
    tab.open_page(loop_estimate._replace(workloads=(workload._replace(bottleneck=relocated),)))
    assert "Time per run of frames under each limit alone" in tab.get_texts("#time h3")


def test_roofline_point_matches_intensity_and_throughput(tab, loop_estimate):
    """The kernel performs 2 operations (multiply, add) per 4-byte float loaded."""
    tab.open_page(loop_estimate)

    def read_axis_value(axis, percent):
        low, *_, high = (log10(float(tick)) for tick in tab.get_texts(f".{axis}-tick"))
        return 10 ** (low + (high - low) * percent / 100)

    x, y = tab.evaluate_all(".point", "[e.cx, e.cy].map((at) => at.baseVal.valueInSpecifiedUnits)")[
        0
    ]
    assert read_axis_value("x", x) == pytest.approx(2 / 4, rel=0.1)
    gops = 2 * 64 * 4096 / loop_estimate.workloads[0].time_ms / 1e6
    assert read_axis_value("y", 100 - y) == pytest.approx(gops, rel=0.1)


def test_missing_launch_shows_launch_options(tab, estimate):
    tab.open_page(estimate("__kernel void k(__global int *a, int n) { while (n--) a[n] = n; }"))
    assert "--arg" in tab.get_texts("#time")[0]


def test_empty_kernel_has_no_pipeline(tab, estimate):
    tab.open_page(estimate("__kernel void k(void) {}"))
    assert "no pipeline is built" in tab.get_texts("#pipelines")[0]
