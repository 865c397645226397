"""Lowering of `for`, `while` and `do` to rotated loops: entry condition, body, repeat condition.

A variable assigned in the loop is loop-carried. Its `next` is its value on the back edge, so an
induction variable remains a single add despite early exits. If its value at an exit can differ, a
second carried node provides that value after the loop. A jump out of the loop becomes a carried
flag, and is reissued after the loop.
"""

from typing import Literal

from pycparser import c_ast

from frontend import limits
from frontend.graph.nodes import Carried, Loop, LoopSource, Node
from frontend.lowering.attributes import evaluate_loop_pragmas, get_loop_depth
from frontend.lowering.context import Handlers, LoweringContext
from frontend.lowering.conversions import to_condition
from frontend.lowering.flow import ControlFlow, SsaVariable
from frontend.lowering.statements import lower_statement
from frontend.lowering.types import PointerType

_LOOP_ORIGINS: dict[type, Literal["for", "while", "do"]] = {
    c_ast.For: "for",
    c_ast.While: "while",
    c_ast.DoWhile: "do",
}

_CarriedNodes = dict[SsaVariable, list[Carried]]


def _lower_for(context: LoweringContext, syntax: c_ast.For) -> None:
    context.open_scope()
    lower_statement(context, syntax.init)
    _lower_while(context, syntax)
    context.close_scope()


def _lower_while(context: LoweringContext, syntax: c_ast.For | c_ast.While) -> None:
    _lower_loop(context, syntax, _lower_condition(context, syntax))


def _lower_do_while(context: LoweringContext, syntax: c_ast.DoWhile) -> None:
    flow = context.flow
    if (
        isinstance(syntax.cond, c_ast.Constant)
        and _lower_condition(context, syntax) is context.builder.false
    ):
        # The macro idiom `do { ... } while (0)` is a block that `break` can exit, not a loop.
        flow.enter_region(flow.build_predicate())
        _lower_body(context, syntax)
        flow.resolve_jumps(syntax)
        flow.exit_region()
    else:
        _lower_loop(context, syntax, context.builder.true)


def _lower_loop(context: LoweringContext, syntax: c_ast.Node, entry_condition: Node) -> None:
    flow, builder = context.flow, context.builder
    predicate = builder.make_and(flow.build_predicate(), entry_condition)
    if predicate is builder.false:
        return
    entry_values, outer_source = flow.take_snapshot(), context.loop
    context.loop = _get_loop_source(context, syntax)
    loop = builder.begin_loop(predicate, context.loop)
    if loop.depth > limits.LOOP_DEPTH:
        raise limits.make_limit_error(loop.location, "nested loops", limits.LOOP_DEPTH)
    flow.enter_region(builder.true)
    carried_nodes = {
        variable: _carry_variable(flow, loop, variable)
        for variable in _find_carried_variables(context, syntax)
    }

    if label := context.file_scope.unit.loops[syntax].label:
        _lower_goto_body(context, syntax, label)
    else:
        _lower_body(context, syntax)
    lower_statement(context, getattr(syntax, "next", None))
    repeat = (
        builder.make_and(flow.path, _lower_condition(context, syntax))
        if flow.is_reachable()
        else builder.false
    )

    exit_nodes = _finalise_carried_nodes(flow, loop, carried_nodes, context.frame.result)
    jump_flags = {
        target: _carry_exit_value(
            flow, loop, builder.false, flow.build_disjunction(jump.path for jump in jumps)
        )
        for target, jumps in flow.region.jumps.items()
        if target is not syntax
    }
    builder.end_loop(loop, repeat)

    context.loop = outer_source
    flow.discard_region()
    flow.restore_snapshot(entry_values)
    for variable, carried in exit_nodes.items():
        flow.assign_variable(
            variable,
            tuple([builder.make_loop_result(loop, carried_node) for carried_node in carried]),
        )
    for target, flag in jump_flags.items():
        flow.add_jump(target, builder.make_loop_result(loop, flag))
    flow.remove_variable(context.frame.result)


def _lower_body(context: LoweringContext, syntax: c_ast.Node) -> None:
    """Lower the loop body up to the target of `continue`."""
    flow, frame = context.flow, context.frame
    outer_targets = frame.break_target, frame.continue_target
    frame.break_target, frame.continue_target = syntax, (syntax, "continue")
    lower_statement(context, syntax.stmt)
    if flow.resolve_jumps(frame.continue_target):
        flow.path = flow.build_fallthrough_path()
    frame.break_target, frame.continue_target = outer_targets


def _lower_goto_body(context: LoweringContext, syntax: c_ast.For, label: str) -> None:
    """Lower the body of a `goto` loop, whose only back edges are jumps to `label`.

    `break` and `continue` still refer to the enclosing loop.
    """
    flow, frame = context.flow, context.frame
    frame.backward_labels.add(label)
    lower_statement(context, syntax.stmt)
    frame.backward_labels.remove(label)
    flow.add_jump(syntax)
    flow.resolve_jumps(label)


def _lower_condition(context: LoweringContext, syntax: c_ast.Node) -> Node:
    if syntax.cond is None:
        return context.builder.true
    return to_condition(context.flow, context.lower_rvalue(syntax.cond))


def _get_loop_source(context: LoweringContext, syntax: c_ast.Node) -> LoopSource:
    loop_syntax = context.file_scope.unit.loops[syntax]
    pragmas = evaluate_loop_pragmas(context, loop_syntax.pragmas)
    depth = get_loop_depth(context)
    fusion_pragmas = tuple([p for p, max_depth in context.fusion_regions if depth < max_depth])
    source = context.file_scope.loop_sources.get(syntax)
    if source is None or (source.pragmas, source.fusion_pragmas) != (pragmas, fusion_pragmas):
        source = LoopSource(
            syntax.coord,
            loop_syntax.span,
            pragmas,
            "goto" if loop_syntax.label else _LOOP_ORIGINS[type(syntax)],
            fusion_pragmas,
        )
        context.file_scope.loop_sources[syntax] = source
    return source


def _find_carried_variables(context: LoweringContext, syntax: c_ast.Node) -> list[SsaVariable]:
    variables = []
    for name, is_subscripted in context.frame.function_info.assigned_names[syntax].items():
        symbol = context.find_symbol(name)
        if isinstance(symbol, SsaVariable) and not symbol.is_const:
            is_only_dereferenced = is_subscripted and isinstance(symbol.type, PointerType)
            if not is_only_dereferenced:
                variables.append(symbol)
    return variables


def _carry_variable(flow: ControlFlow, loop: Loop, variable: SsaVariable) -> list[Carried]:
    carried = [
        flow.builder.add_carried(loop, node, variable.name) for node in flow.read_variable(variable)
    ]
    flow.assign_variable(variable, tuple(carried))
    return carried


def _finalise_carried_nodes(
    flow: ControlFlow, loop: Loop, carried_nodes: _CarriedNodes, result: SsaVariable
) -> _CarriedNodes:
    """Set `next` of each carried node, and return the nodes that hold the values at loop exit."""
    back_edge_values = flow.take_snapshot() if flow.is_reachable() else None
    flow.merge_jumps(flow.region.list_pending_jumps())
    exit_nodes: _CarriedNodes = {}
    for variable, carried in carried_nodes.items():
        exit_values = flow.read_variable(variable)
        next_values = back_edge_values[variable] if back_edge_values else exit_values
        exit_nodes[variable] = []
        for carried_node, next_value, exit_value in zip(
            carried, next_values, exit_values, strict=True
        ):
            carried_node.next = next_value
            exit_node = (
                carried_node
                if next_value is exit_value
                else _carry_exit_value(
                    flow, loop, carried_node.initial, exit_value, carried_node.name
                )
            )
            exit_nodes[variable].append(exit_node)
    if result in flow.values:
        pairs = zip(flow.make_zeros(result.type), flow.values[result], strict=True)
        exit_nodes[result] = [_carry_exit_value(flow, loop, zero, value) for zero, value in pairs]
    return exit_nodes


def _carry_exit_value(
    flow: ControlFlow, loop: Loop, initial: Node, value: Node, name: str = ""
) -> Carried:
    """Return a carried node that makes `value` available after `loop`. No iteration reads it."""
    carried = flow.builder.add_carried(loop, initial, name)
    carried.next = value
    return carried


HANDLERS: Handlers = {
    c_ast.For: _lower_for,
    c_ast.While: _lower_while,
    c_ast.DoWhile: _lower_do_while,
}
