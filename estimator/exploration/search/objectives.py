"""Ranks evaluated designs, and selects the Pareto front and the shortlist."""

from collections.abc import Iterable, Mapping, Sequence
from math import inf

from estimator.exploration.results import DesignMetrics, Goal, Point, get_objective_value

SHORTLIST_LENGTH = 5

_MIN_DISTINCT_RATIO = 1.1  # designs within this ratio in every metric are not both worth building
_MAX_ALTERNATIVE_RATIO = 1.2  # a design within this ratio of the best may outperform it once built
_MAX_LOSS_EXPONENT = 2  # half the area is worth at most four times the time, and conversely

MetricsByPoint = Mapping[Point, DesignMetrics]


def compute_bound_ratio(goal: Goal, metrics: DesignMetrics) -> float:
    """Return the largest ratio of a metric to its bound in `goal`; at most 1 if all are met."""
    return max(
        metrics.chip_share / goal.limit,
        metrics.time_ms / (goal.max_time_ms or inf),
        (goal.min_rate or 0) / metrics.work_items_per_second,
    )


def rank_points(goal: Goal, metrics_by_point: MetricsByPoint) -> list[Point]:
    """Return the points, best first. Those that violate `goal` are last, by bound ratio."""

    def get_sort_key(point: Point) -> tuple[object, ...]:
        metrics = metrics_by_point[point]
        return (
            max(1, compute_bound_ratio(goal, metrics)),
            get_objective_value(goal, metrics),
            *_get_area_sort_key(metrics),
            point,
        )

    points = sorted(metrics_by_point, key=get_sort_key)
    if points and goal.objective != "area":
        tie_threshold = get_objective_value(goal, metrics_by_point[points[0]]) * (1 + goal.near_tie)
        tied = [
            p
            for p in points
            if get_objective_value(goal, metrics_by_point[p]) <= tie_threshold
            and compute_bound_ratio(goal, metrics_by_point[p]) <= 1
        ]
        if tied:
            best = min(tied, key=lambda point: _get_area_sort_key(metrics_by_point[point]))
            points.remove(best)
            points.insert(0, best)
    return points


def find_pareto_front(metrics_by_point: MetricsByPoint, limit: float) -> list[Point]:
    """Return the non-dominated points within `limit`, from the smallest to the fastest.

    Of points with equal metrics, only one is included.
    """
    front: list[Point] = []
    for point in sorted(
        metrics_by_point, key=lambda point: (*_get_area_sort_key(metrics_by_point[point]), point)
    ):
        is_faster = (
            not front or metrics_by_point[point].time_ms < metrics_by_point[front[-1]].time_ms
        )
        if is_faster and metrics_by_point[point].chip_share <= limit:
            front.append(point)
    return front


def select_shortlist(
    goal: Goal,
    metrics_by_point: MetricsByPoint,
    ranking: Sequence[Point],
    front: Iterable[Point],
    as_written: DesignMetrics | None,
) -> list[Point]:
    """Return the best point, time/area tradeoffs, and near-best points that save a resource."""
    qualified = [
        point for point in ranking if compute_bound_ratio(goal, metrics_by_point[point]) <= 1
    ]
    selected, on_front = qualified[:1], set(front)
    for point in qualified[1:]:
        metrics, best, others = (
            metrics_by_point[point],
            metrics_by_point[qualified[0]],
            [metrics_by_point[p] for p in selected],
        )
        is_tradeoff = (
            point in on_front
            and metrics not in others
            and is_real_trade(metrics, best)
            and not (as_written and _is_dominant(goal, as_written, metrics))
            and all(
                _are_distinct(_get_time_and_utilization(metrics), _get_time_and_utilization(other))
                for other in (*others, as_written)
                if other and other != metrics
            )
        )
        is_alternative = (
            get_objective_value(goal, metrics)
            <= get_objective_value(goal, best) * _MAX_ALTERNATIVE_RATIO
            and not (as_written and _is_dominant(goal, as_written, metrics))
            and metrics.chip_share <= best.chip_share * _MAX_ALTERNATIVE_RATIO
            and all(_saves_resource(metrics, other) for other in others)
            and all(_count_differences(point, other) > 1 for other in selected)
        )
        if is_tradeoff or is_alternative:
            selected.append(point)
        if len(selected) == SHORTLIST_LENGTH:
            break
    return selected


def is_real_trade(first: DesignMetrics, second: DesignMetrics) -> bool:
    """Return whether `first` is distinctly better than `second` in time or in area, at a cost in
    the other that is not out of proportion."""
    speedup, shrinkage = second.time_ms / first.time_ms, second.chip_share / first.chip_share
    gain, loss = max(speedup, shrinkage), 1 / min(speedup, shrinkage)
    return gain >= _MIN_DISTINCT_RATIO and loss <= gain**_MAX_LOSS_EXPONENT


def _is_dominant(goal: Goal, first: DesignMetrics, second: DesignMetrics) -> bool:
    is_no_worse = (
        get_objective_value(goal, first) <= get_objective_value(goal, second)
        and first.chip_share <= second.chip_share
    )
    return is_no_worse and first != second and compute_bound_ratio(goal, first) <= 1


def _get_area_sort_key(metrics: DesignMetrics) -> tuple[object, ...]:
    return metrics.chip_share, metrics.time_ms, metrics.area


def _get_time_and_utilization(metrics: DesignMetrics) -> tuple[float, float]:
    return metrics.time_ms, metrics.chip_share


def _are_distinct(first: Iterable[float], second: Iterable[float]) -> bool:
    return any(
        max(pair) > min(pair) * _MIN_DISTINCT_RATIO for pair in zip(first, second, strict=True)
    )


def _saves_resource(first: DesignMetrics, second: DesignMetrics) -> bool:
    """Return whether `first` needs distinctly less than `second` of some resource."""
    return any(a * _MIN_DISTINCT_RATIO < b for a, b in zip(first.area, second.area, strict=True))


def _count_differences(first: Point, second: Point) -> int:
    return sum(a != b for a, b in zip(first, second, strict=True))
