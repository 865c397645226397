"""Formats trip counts, strides and cycle counts as formulas of a kernel's arguments."""

from collections.abc import Iterator, Mapping, Sequence
from math import gcd

from estimator.hardware.model import Block, Initiation, KernelHardware, LoopPipeline, Lsu
from estimator.timing.memory.access_patterns import compute_request_stride
from frontend.analysis.divergence import DATA, PER_THREAD
from frontend.analysis.induction import LoopControl
from frontend.analysis.polynomial import ONE, Polynomial, PolynomialAnalysis
from frontend.graph.nodes import Loop, Node

ENDLESS = "endless"  # the trip count of a loop that never exits

_OPERATOR_SYMBOLS = {"div": "/", "rem": "%", "shr": ">>", "shl": "<<", "and": "&"}
_EXTENT_BY_ID_OP = {"local_id": "local_size", "group_id": "num_groups", "global_id": "global_size"}
_MIN_GRID_STRIDE = 32  # a step at least this large indicates a grid-stride loop
_MAX_DEPTH = 3
_MAX_FORMULA_LENGTH = 160  # the means of a triangular nest double in length at each level


def format_trip_count(
    loop: Loop, kernel: KernelHardware, means: Mapping[Loop, str] | None
) -> str | None:
    """Return the trip count of `loop` as a formula, or None if it has no closed form.

    The exit condition must compare an induction variable with a data-independent bound. If `means`
    has the mean trip counts of the enclosing loops, the formula is the mean over all entries, and
    contains no work-item id or induction variable.
    """
    polynomials, control = kernel.polynomials, LoopControl(loop)
    trip_count = control.derive_trip_count(polynomials)
    if trip_count is None:
        return _format_geometric_trip_count(control, kernel)
    span, step, is_upper_bound = trip_count
    has_constant_span = not span.terms
    names: dict[Node, str] = {}
    if means is not None:
        if step.terms or step.constant >= _MIN_GRID_STRIDE:
            span = _drop_id_terms(span)
        names = {
            variable: name
            for variable in span.iter_variables()
            if (name := _format_mean(variable, means))
        }
    excluded_divergence = DATA if means is None else PER_THREAD
    variables = {*span.iter_variables(), *step.iter_variables()} - names.keys()
    if any(
        kernel.divergence[variable] & excluded_divergence or variable.op == "result"
        for variable in variables
    ):
        return None
    if loop.fused_sources:
        names |= {v: _format_fused_bound(v, polynomials) for v in variables if v.op == "max"}
    if not step.terms and has_constant_span:
        text = str(max(1, -(-span.constant // step.constant)))
    else:
        text = _format_quotient(span, step, polynomials, names)
    if len(text) > _MAX_FORMULA_LENGTH:
        return None
    return f"at_most({text})" if is_upper_bound else text


def _format_fused_bound(bound: Node, polynomials: PolynomialAnalysis) -> str:
    """Return the maximum of the trip counts of fused loops. As in other formulas, each loop is
    assumed to be entered, so `entered ? max(count, 1) : 0` is `count`."""
    operands = bound.operands
    if bound.op == "select" and operands[2].op == "constant" and operands[2].detail == 0:
        return _format_fused_bound(operands[1], polynomials)
    if bound.op != "max":
        return _format_polynomial(polynomials.get_polynomial(bound), polynomials, {})
    counts = [_format_fused_bound(operand, polynomials) for operand in operands]
    return counts[counts[0] == "1"] if "1" in counts else f"max({', '.join(counts)})"


def _drop_id_terms(span: Polynomial) -> Polynomial:
    """Return `span` without the terms that contain a work-item id.

    In a grid-stride loop, work-items divide the range evenly regardless of their start index.
    """
    terms = {
        p: c
        for p, c in span.terms.items()
        if not any(variable.op in _EXTENT_BY_ID_OP for variable in p)
    }
    return Polynomial(terms, span.constant)


def _format_mean(variable: Node, means: Mapping[Loop, str]) -> str | None:
    if variable.op in _EXTENT_BY_ID_OP:
        return f"{_EXTENT_BY_ID_OP[variable.op]}({variable.detail}) / 2"
    if variable.op == "iteration" and variable.scope:
        return f"{_add_parentheses(means[variable.scope])} / 2"
    return None


def _format_geometric_trip_count(control: LoopControl, kernel: KernelHardware) -> str | None:
    """Return a logarithmic trip count if a constant scales the induction variable, else None."""
    conjunct, *others = control.conjuncts
    geometric = None if others else control.solve_geometric_condition(conjunct)
    if geometric is None:
        return None
    ends = geometric.low, geometric.high
    low, high = map(kernel.polynomials.get_polynomial, ends)
    if any(kernel.divergence[end] & PER_THREAD for end in ends) or not (low.terms or high.terms):
        return None
    includes_one = not low.terms and low.constant <= 0
    ratio = _add_parentheses(
        _format_quotient(high, ONE if includes_one else low, kernel.polynomials, {}), " "
    )
    return (
        f"log{geometric.ratio}{ratio if ratio[0] == '(' else f'({ratio})'}" + " + 1" * includes_one
    )


def format_polynomial(polynomial: Polynomial, kernel: KernelHardware) -> str:
    return _format_polynomial(polynomial, kernel.polynomials, {})


def format_stride(lsu: Lsu, kernel: KernelHardware) -> str | None:
    """Return the bytes between successive requests of `lsu` as a formula, or None if the stride
    is not a polynomial of the arguments."""
    stride = compute_request_stride(lsu, kernel)
    return format_polynomial(stride, kernel) if stride.terms else None


def format_kernel_cycles(kernel: KernelHardware, trip_counts: dict[Loop, str]) -> str:
    """Return the cycles of a launch, or of one iteration if `kernel` has an endless loop."""
    if pipeline := _find_endless_loop(kernel.stages, trip_counts):
        cycles = _format_iteration_cycles(pipeline, trip_counts) or "1"
        return f"{cycles} per iteration of the endless loop on line {pipeline.loop.location.line}"
    body = _format_stage_cycles(kernel.stages, trip_counts, kernel.kind == "task")
    if kernel.kind == "ndrange":
        lanes = kernel.simd * kernel.compute_units
        body = _format_product("work-items", body) + (f" / {lanes}" if lanes > 1 else "")
    return f"{body} + {kernel.depth_cycles}" if body else str(kernel.depth_cycles)


def _find_endless_loop(
    stages: Sequence[Block | LoopPipeline], trip_counts: dict[Loop, str]
) -> LoopPipeline | None:
    """Return the first endless loop in `stages` that contains no other."""
    for stage in stages:
        if isinstance(stage, LoopPipeline):
            inner = _find_endless_loop(stage.stages, trip_counts)
            if inner or trip_counts[stage.loop] == ENDLESS:
                return inner or stage
    return None


def _format_stage_cycles(
    stages: Sequence[Block | LoopPipeline], trip_counts: dict[Loop, str], is_sequential: bool
) -> str:
    """Return the cycles of the loops in `stages`: their sum if `is_sequential`, and otherwise
    their maximum."""
    terms = []
    for stage in stages:
        if isinstance(stage, LoopPipeline):
            terms.append(
                _format_product(
                    trip_counts[stage.loop], _format_iteration_cycles(stage, trip_counts)
                )
            )
            if is_sequential:
                terms += _iter_drain_terms(stage, trip_counts)
    terms = terms if is_sequential else list(dict.fromkeys(terms))
    return " + ".join(terms) if is_sequential or len(terms) < 2 else f"max({', '.join(terms)})"


def _format_iteration_cycles(pipeline: LoopPipeline, trip_counts: dict[Loop, str]) -> str:
    initiation = pipeline.initiation
    is_sequential = initiation is not None and (initiation.interval is None or initiation.serial)
    inner = _format_stage_cycles(pipeline.stages, trip_counts, is_sequential)
    if is_sequential:
        return f"{inner} + {pipeline.latency_cycles}" if inner else str(pipeline.latency_cycles)
    return inner or (_format_issue_interval(initiation) if initiation else "")


def _format_issue_interval(initiation: Initiation) -> str:
    return f"{(initiation.interval or 1) / initiation.interleaved_count:g}"


def _iter_drain_terms(pipeline: LoopPipeline, trip_counts: dict[Loop, str]) -> Iterator[str]:
    """Yield the idle cycles of the last entry of each interleaved loop in the nest `pipeline`."""
    initiation = pipeline.initiation
    if not initiation or not initiation.interval or initiation.serial:
        return
    if initiation.interleaved_count > 1:
        idle_cycles = initiation.interval * (1 - 1 / initiation.interleaved_count)
        yield _format_product(f"{idle_cycles:g}", trip_counts[pipeline.loop])
    for stage in pipeline.stages:
        if isinstance(stage, LoopPipeline):
            yield from _iter_drain_terms(stage, trip_counts)


def _format_product(*factors: str) -> str:
    nontrivial = [factor for factor in factors if factor not in ("", "1")]
    return (
        " x ".join(map(_add_parentheses, nontrivial))
        if len(nontrivial) > 1
        else "".join(nontrivial) or "1"
    )


def _add_parentheses(text: str, operators: Sequence[str] = (" + ", " - ")) -> str:
    depth, top_level = 0, ""
    for character in text:
        depth += (character == "(") - (character == ")")
        top_level += "" if depth else character
    return f"({text})" if any(sign in top_level for sign in operators) else text


def _format_quotient(
    numerator: Polynomial,
    denominator: Polynomial,
    polynomials: PolynomialAnalysis,
    names: Mapping[Node, str],
) -> str:
    common_divisor = gcd(numerator.compute_gcd(), denominator.compute_gcd()) or 1
    numerator, denominator = (
        Polynomial(
            {p: c // common_divisor for p, c in polynomial.terms.items()},
            polynomial.constant // common_divisor,
        )
        for polynomial in (numerator, denominator)
    )
    text = _format_polynomial(numerator, polynomials, names)
    if not denominator.terms and denominator.constant == 1:
        return text
    divisor_text = _add_parentheses(_format_polynomial(denominator, polynomials, names), " ")
    return f"{_add_parentheses(text)} / {divisor_text}"


def _format_polynomial(
    polynomial: Polynomial,
    polynomials: PolynomialAnalysis,
    names: Mapping[Node, str],
    depth: int = 0,
) -> str:
    terms = [
        (
            coefficient,
            [
                names.get(variable) or _format_variable(variable, polynomials, depth)
                for variable in product
            ],
        )
        for product, coefficient in polynomial.terms.items()
    ]
    if polynomial.constant or not terms:
        terms.append((polynomial.constant, []))
    text = ""
    for coefficient, factors in sorted(terms, key=lambda term: term[0] < 0):
        sign = (" - " if coefficient < 0 else " + ") if text else "-" * (coefficient < 0)
        text += sign + _format_product(str(abs(coefficient)), *factors)
    return text


def _format_variable(variable: Node, polynomials: PolynomialAnalysis, depth: int) -> str:
    if variable.op == "argument":
        return str(variable.detail)
    if variable.op == "iteration":
        return _get_induction_variable_name(variable, polynomials)
    if not variable.operands and isinstance(variable.detail, int):
        return f"{variable.op}({variable.detail})"
    if depth < _MAX_DEPTH and (variable.op in _OPERATOR_SYMBOLS or variable.op in ("min", "max")):
        left, right = (
            _format_polynomial(polynomials.get_polynomial(operand), polynomials, {}, depth + 1)
            for operand in variable.operands
        )
        if variable.op in _OPERATOR_SYMBOLS:
            symbol = _OPERATOR_SYMBOLS[variable.op]
            return f"({_add_parentheses(left)} {symbol} {_add_parentheses(right, ' ')})"
        return f"{variable.op}({left}, {right})"
    return variable.name or f"value@{variable.location.line}"


def _get_induction_variable_name(iteration: Node, polynomials: PolynomialAnalysis) -> str:
    """Return the name of the variable that equals `iteration`, or else `iteration@LINE`."""
    for carried in iteration.scope.carried if iteration.scope else ():
        polynomial = polynomials.get_polynomial(carried)
        if carried.name and polynomial.terms == {(iteration,): 1} and not polynomial.constant:
            return carried.name
    return f"iteration@{iteration.location.line}"
