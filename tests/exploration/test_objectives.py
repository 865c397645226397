"""Ranking, the Pareto front and the shortlist, mostly on synthetic metrics."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimator.exploration.results import DesignMetrics, Goal
from estimator.exploration.search.objectives import find_pareto_front, rank_points, select_shortlist
from estimator.results import Area


def make_metrics(time_ms, utilization, latency_us=1.0):
    area = Area(round(utilization * 1000), 0, 0, 0)
    return DesignMetrics(time_ms, latency_us, 1e6 / time_ms, area, utilization, 200.0)


DESIGNS = {
    "too large": make_metrics(1, 0.95),
    "fastest": make_metrics(2, 0.8),
    "nearly as fast": make_metrics(2.01, 0.6),
    "intermediate": make_metrics(4, 0.4, latency_us=0.5),
    "dominated": make_metrics(5, 0.5),
    "smallest": make_metrics(9, 0.2),
}


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        (Goal(), "nearly as fast"),
        (Goal(near_tie=0), "fastest"),
        (Goal(limit=1.0), "too large"),
        (Goal(limit=0.5), "intermediate"),
        (Goal(max_time_ms=2), "fastest"),
        (Goal("area"), "smallest"),
        (Goal("area", max_time_ms=6), "intermediate"),
        (Goal("area", min_rate=4e5), "nearly as fast"),
        (Goal("latency"), "intermediate"),
    ],
)
def test_best_design_for_each_goal(goal, expected):
    assert rank_points(goal, DESIGNS)[0] == expected


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 11)), max_size=30))
def test_pareto_front_is_non_dominated_designs_within_limit(pairs):
    metrics_by_point = {
        (n,): make_metrics(time, tenths / 10) for n, (time, tenths) in enumerate(pairs)
    }
    non_dominated = {
        pair
        for pair in pairs
        if pair[1] <= 9
        and not any(
            other != pair and other[0] <= pair[0] and other[1] <= pair[1] for other in pairs
        )
    }
    assert [pairs[n] for (n,) in find_pareto_front(metrics_by_point, 0.9)] == sorted(
        non_dominated, reverse=True
    )


def test_shortlist_has_five_distinct_designs():
    metrics_by_point = {(n,): make_metrics(1.02**n, 0.9 / 1.02**n) for n in range(60)}
    shortlist_points = select_shortlist(
        Goal(),
        metrics_by_point,
        rank_points(Goal(), metrics_by_point),
        find_pareto_front(metrics_by_point, 0.9),
        None,
    )
    assert shortlist_points == [
        (0,),
        (5,),
        (10,),
        (15,),
        (20,),
    ]  # 1.02 ** 5 is the first step past 10%


def test_alternative_that_saves_a_resource_is_shortlisted_unless_source_dominates_it():
    best, alternative = (0, 0), (1, 1)
    metrics_by_point = {best: make_metrics(10, 0.5), alternative: make_metrics(11, 0.58)}
    assert select_shortlist(Goal(), metrics_by_point, [best, alternative], [best], None) == [best]
    metrics_by_point[best] = metrics_by_point[best]._replace(area=Area(500, 0, 0, dsps=64))
    for as_written, shortlist_points in (
        (make_metrics(20, 0.3), [best, alternative]),
        (make_metrics(10.5, 0.5), [best]),
    ):
        assert (
            select_shortlist(Goal(), metrics_by_point, [best, alternative], [best], as_written)
            == shortlist_points
        )


def test_each_objective_on_a_kernel(explore_source, unrolled_source):
    def find_best_width(**goal):
        exploration = explore_source(
            unrolled_source, params={"WIDTH": [1, 4, 16]}, args={"n": 2**24}, **goal
        )
        return exploration.best and exploration.best.candidate.settings["WIDTH"]

    assert find_best_width() == 16
    assert find_best_width(objective="area") == 1
    assert (
        find_best_width(objective="area", max_time_ms=30) == 4
    )  # 2 ** 24 cycles need 560 MHz for that
    assert find_best_width(max_time_ms=0.01) is None
    assert find_best_width(limit=1) is None


def test_area_objective_with_min_rate(explore_source):
    source = "kernel void k(global char *restrict y) { y[get_global_id(0)] = 1; }"
    best = explore_source(source, global_size=2**24, objective="area", min_rate=6e8).best
    assert best.candidate.figures.work_items_per_second >= 6e8
    assert best.candidate.settings["simd"] in (2, 4)  # SIMD width 1 would need 600 MHz


def test_latency_objective_ranks_by_pipeline_depth(explore_source):
    source = """
        kernel void k(global float *restrict y) {
            float x = y[get_global_id(0)];
            #pragma unroll
            for (int n = 0; n < STEPS; n++) x = sqrt(x);
            y[get_global_id(0)] = x;
        }
    """
    exploration = explore_source(source, params={"STEPS": [3, 1, 2]}, objective="latency")
    assert [design.settings["STEPS"] for design in exploration.designs] == [1, 2, 3]


def test_speedup_is_relative_to_unmodified_source(explore_source, unrolled_source):
    exploration = explore_source(unrolled_source, params={"WIDTH": [8]}, args={"n": 2**24})
    assert exploration.best.speedup == pytest.approx(8 / 2, rel=0.2)
