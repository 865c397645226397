"""Computes the prediction interval of each metric, and classifies whether a design fits.

An interval covers the central 80% of the errors on held-out builds. For area, it scales the part
that the design adds to the board's overhead. It is wider at high utilization, where routing
congestion can occur, for a board with few measured builds, and for components that few measured
applications contain.
"""

from collections.abc import Mapping
from math import exp

from frozendict import frozendict

from device_models.board import Board, Resources
from estimator.area.fitter import ScalarOrArray, compute_max, compute_min, sum_component_costs
from estimator.results import Area, FitStatus

TIGHT_UTILIZATION = 0.9
MIN_APPLICATION_COUNT = 3  # that support a fitted cost

_LOG_INTERVAL_METRICS = ("alms", "registers", "ram_blocks", "fmax_mhz")


def find_rare_component_costs(counts: Mapping[str, float], board: Board) -> dict[str, Resources]:
    """Return the total cost of each component of `counts` that few applications contain."""
    return {
        name: sum_component_costs({name: count}, board)
        for name, count in counts.items()
        if count > 0 and board.parts[name].application_count < MIN_APPLICATION_COUNT
    }


def compute_rare_widening(
    metric: str, total: float, rare_costs: Mapping[str, Resources], board: Board
) -> float:
    """Return the log half-width that `rare_costs` add to `metric`, whose estimate is `total`."""
    amount = sum(getattr(cost, metric, 0) for cost in rare_costs.values())
    return min(1, amount / max(1, total)) * board.get_constant("spread_rare_components")


def compute_fixed_amount(metric: str, board: Board) -> float:
    """Return the part of `metric` that is known for any design: most of the board's overhead."""
    variable_share = board.get_constant("variable_overhead_share") * board.interval_widening_factor
    return float(getattr(board.overhead, metric, 0)) * max(0, 1 - variable_share)


def compute_high_utilization_factor(alms: ScalarOrArray, board: Board) -> ScalarOrArray:
    """Return a factor that is 0 up to the high-utilization threshold, and 1 at ALM capacity."""
    threshold = board.get_constant("crowded_logic_share")
    return compute_min(
        1, compute_max(0, (alms / board.chip.capacity.alms - threshold) / (1 - threshold))
    )


def compute_log_half_width(
    metric: str, high_utilization: ScalarOrArray, board: Board
) -> ScalarOrArray:
    """Return the half-width of the interval of `metric`, as the natural logarithm of a ratio."""
    base = board.get_constant(f"spread_{metric}")
    return board.interval_widening_factor * (
        base + high_utilization * board.get_constant(f"spread_{metric}_crowded")
    )


def compute_prediction_intervals(
    area: Area, fmax_mhz: float, board: Board, rare_costs: Mapping[str, Resources] = frozendict()
) -> dict[str, tuple[float, float]]:
    high_utilization = compute_high_utilization_factor(area.alms, board)
    metrics = {**area._asdict(), "fmax_mhz": fmax_mhz}
    minimums = board.overhead._asdict()
    intervals: dict[str, tuple[float, float]] = {}
    for name in _LOG_INTERVAL_METRICS:
        fixed = compute_fixed_amount(name, board)
        variable = metrics[name] - fixed
        factor = exp(
            compute_log_half_width(name, high_utilization, board)
            + compute_rare_widening(name, variable, rare_costs, board)
        )
        low = max(fixed + variable / factor, minimums.get(name, 0))
        intervals[name] = round(low), round(fixed + variable * factor)
    dsp_half_width = round(area.dsps * board.get_constant("spread_dsps"))
    intervals["dsps"] = (
        area.dsps - dsp_half_width,
        min(area.dsps + dsp_half_width, board.chip.capacity.dsps),
    )
    return intervals


def compute_chip_utilization(area: Area, board: Board) -> float:
    """Return the maximum utilization over ALMs, registers and RAM blocks.

    DSP blocks are excluded, because excess multipliers spill to logic.
    """
    capacity, reserved = board.chip.capacity, board.reserved
    return max(
        area.alms / (capacity.alms - reserved.alms),
        area.registers / (capacity.registers - reserved.registers),
        area.ram_blocks / (capacity.ram_blocks - reserved.ram_blocks),
    )


def classify_fit(
    area: Area, intervals: Mapping[str, tuple[float, float]], board: Board, has_unknown_costs: bool
) -> FitStatus:
    """Return the verdict on `area`. It is "tight" if the upper bounds of `intervals` do not fit."""
    utilization = compute_chip_utilization(area, board)
    if utilization > 1:
        return "too-large"
    if has_unknown_costs:
        return "unknown"
    is_tight = utilization > TIGHT_UTILIZATION or list_straddling_resources(intervals, board)
    return "tight" if is_tight else "fits"


def list_straddling_resources(
    intervals: Mapping[str, tuple[float, float]], board: Board
) -> list[str]:
    """Return the resources whose interval in `intervals` contains the available capacity."""
    available = zip(Resources._fields, board.chip.capacity, board.reserved, strict=True)
    return [
        name
        for name, capacity, reserved in available
        if name != "dsps" and intervals[name][0] <= capacity - reserved < intervals[name][1]
    ]
