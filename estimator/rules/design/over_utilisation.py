"""A design that exceeds the chip's capacity or is close to it.

Utilisation of ALMs, registers or RAM blocks above 100% is an error. Above 90% it is a warning,
because compile times are longest and routing may fail. Using all DSPs is also a warning: the
remaining multipliers are implemented in logic. The finding is reported at the source line that uses
the most of the limiting resource.
"""

from collections.abc import Iterator

from estimator.area.intervals import TIGHT_UTILIZATION
from estimator.formatting import RESOURCE_NOUNS
from estimator.results import Estimate, LineArea
from estimator.rules.index import DesignIndex
from estimator.rules.rule import Rule, RuleExample, RuleViolation
from frontend.diagnostics import Location

_RESOURCE_NAMES = tuple(RESOURCE_NOUNS.values())  # in the field order of `Area`
_DSP_INDEX = 3


def _check_design(design: DesignIndex) -> Iterator[RuleViolation]:
    estimate = design.estimate
    reserved = estimate.hardware.board.reserved
    available = [
        total - unavailable for total, unavailable in zip(estimate.capacity, reserved, strict=True)
    ]
    limiting_resource = max(
        range(_DSP_INDEX), key=lambda resource: estimate.area[resource] / available[resource]
    )
    utilization = estimate.area[limiting_resource] / available[limiting_resource]
    if utilization > TIGHT_UTILIZATION:
        fit_status = "does not fit" if utilization > 1 else "may fail to route on"
        message = f"The design {fit_status} {estimate.board}: it needs {utilization:.0%} of the"
        violation = _make_violation(
            estimate,
            limiting_resource,
            available[limiting_resource],
            f"{message} {_RESOURCE_NAMES[limiting_resource]}.",
        )
        yield violation._replace(severity="error" if utilization > 1 else "warning")
    elif estimate.area.dsps >= estimate.capacity.dsps:
        message = f"The design uses all DSPs of {estimate.board}; further multipliers use logic."
        yield _make_violation(estimate, _DSP_INDEX, available[_DSP_INDEX], message)


def _make_violation(
    estimate: Estimate, resource: int, available: float, message: str
) -> RuleViolation:
    lines = (LineArea(*key, area) for key, area in estimate.sum_line_areas().items())
    largest = max(lines, key=lambda line: line.area[resource], default=None)
    cost = f"{estimate.area[resource]:,} {_RESOURCE_NAMES[resource]} of {available:,.0f}"
    return RuleViolation(
        "warning",
        Location(largest.file, largest.line) if largest else estimate.kernels[0].location,
        message,
        f"{cost}; this line uses {largest.area[resource]:,}." if largest else f"{cost}.",
        _suggest_fix(estimate),
    )


def _suggest_fix(estimate: Estimate) -> str:
    if any(
        kernel.simd * kernel.compute_units > 1 or any(loop.unroll > 1 for loop in kernel.loops)
        for kernel in estimate.kernels
    ):
        return "Reduce the unroll factor, SIMD width, compute unit count or on-chip memory size."
    return "Shrink the on-chip memories, share operators in rolled loops, or split the program."


_REVERSE_SOURCE = """
    __kernel void reverse(__global int *restrict x)
    {
        __local int block[WORDS];
        for (int i = 0; i < WORDS; i++)
            block[i] = x[i];
        for (int i = 0; i < WORDS; i++)
            x[i] = block[WORDS - 1 - i];
    }
"""

RULE = Rule(
    "over-utilisation",
    __doc__,
    ("error", "warning"),
    bad=RuleExample(_REVERSE_SOURCE, "-D WORDS=4194304"),
    good=RuleExample(_REVERSE_SOURCE, "-D WORDS=65536"),
    check_design=_check_design,
)
