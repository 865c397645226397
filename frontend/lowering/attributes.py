"""Evaluation of attribute and loop pragma arguments, with arity and range checks."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from pycparser import c_ast

from frontend.diagnostics import SourceError, format_suggestion
from frontend.dialect import PIPELINING_PRAGMAS
from frontend.graph.nodes import Pragma
from frontend.graph.program import Attribute
from frontend.lowering.context import LoweringContext
from frontend.preprocessor.literals import parse_string_literal
from frontend.syntax.unit import AttributeSyntax, FusionSyntax, PragmaSyntax


class _ArgumentSpec(NamedTuple):
    """Constraints on the integer arguments of an attribute."""

    argument_counts: tuple[int, ...] = (1,)
    minimum: int = 1
    is_power_of_two: bool = False


_POWER_OF_TWO = _ArgumentSpec(is_power_of_two=True)
_NON_NEGATIVE = _ArgumentSpec(minimum=0)
_NO_ARGUMENTS = _ArgumentSpec(argument_counts=(0,))

_ARGUMENT_SPECS = {
    "reqd_work_group_size": _ArgumentSpec(argument_counts=(3,)),
    "work_group_size_hint": _ArgumentSpec(argument_counts=(3,)),
    "max_work_group_size": _ArgumentSpec(argument_counts=(1, 3)),
    "num_compute_units": _ArgumentSpec(argument_counts=(1, 2, 3)),
    "num_simd_work_items": _ArgumentSpec(),
    "num_vector_lanes": _ArgumentSpec(),
    "max_global_work_dim": _NON_NEGATIVE,
    "uses_global_work_offset": _NON_NEGATIVE,
    "scheduler_target_fmax_mhz": _ArgumentSpec(),
    "autorun": _NO_ARGUMENTS,
    "local_mem_size": _ArgumentSpec(),
    "numbanks": _POWER_OF_TWO,
    "bankwidth": _POWER_OF_TWO,
    "bank_bits": _ArgumentSpec(argument_counts=tuple(range(1, 33)), minimum=0),
    "numreadports": _ArgumentSpec(),
    "numwriteports": _ArgumentSpec(),
    "max_replicates": _ArgumentSpec(),
    "private_copies": _NON_NEGATIVE,
    "max_concurrency": _NON_NEGATIVE,
    "force_pow2_depth": _NON_NEGATIVE,
    "register": _NO_ARGUMENTS,
    "singlepump": _NO_ARGUMENTS,
    "doublepump": _NO_ARGUMENTS,
    "depth": _NON_NEGATIVE,
    "aligned": _ArgumentSpec(argument_counts=(0, 1), is_power_of_two=True),
    "pack": _POWER_OF_TWO,
    "ext_vector_type": _ArgumentSpec(),
    "vector_size": _ArgumentSpec(),
    "ap_int": _ArgumentSpec(),
}
_STRING_ATTRIBUTES = frozenset({"io", "buffer_location"})  # these take one string
_IGNORED_ATTRIBUTES = frozenset({"vec_type_hint", "endian"})  # their arguments are not expressions
_SIZE_ATTRIBUTES = frozenset({"reqd_work_group_size", "max_work_group_size"})
_MAX_ARGUMENT = 2**31 - 1
_MAX_ALIGNMENT_BYTES = 128  # of `long16`; the default for `aligned` with no argument


def evaluate_attributes(context: LoweringContext, syntax: c_ast.Node) -> dict[str, Attribute]:
    attributes: dict[str, Attribute] = {}
    for item in getattr(syntax, "attributes", None) or ():
        if item.name in _IGNORED_ATTRIBUTES or _is_depth_undefined(context, item):
            continue
        attribute, earlier = _evaluate_attribute(context, item), attributes.get(item.name)
        if earlier and earlier.arguments != attribute.arguments:
            message = f"attribute '{item.name}' is ignored: a later one has other arguments"
            context.warn_once(message, earlier.span.start)
        attributes[item.name] = attribute
    return attributes


def get_integer_argument(attributes: dict[str, Attribute], name: str, default: int = 0) -> int:
    attribute = attributes.get(name)
    return int(attribute.arguments[0]) if attribute else default


def get_alignment_bytes(attributes: dict[str, Attribute]) -> int:
    """Return the alignment requested by the `aligned` attribute, or 0 if it is absent."""
    if "aligned" in attributes and not attributes["aligned"].arguments:
        return _MAX_ALIGNMENT_BYTES
    return get_integer_argument(attributes, "aligned")


def evaluate_loop_pragmas(
    context: LoweringContext, syntax: Iterable[PragmaSyntax]
) -> tuple[Pragma, ...]:
    """Return the pragmas of one loop, and warn of each one that another overrides."""
    pragmas = tuple([_evaluate_pragma(context, pragma) for pragma in syntax])
    first_by_name = {pragma.name: pragma for pragma in reversed(pragmas)}
    for pragma in pragmas:
        if pragma.name != "ivdep" and pragma.value != first_by_name[pragma.name].value:
            reason = "an earlier one has another value"
        elif pragma.name in PIPELINING_PRAGMAS and "disable_loop_pipelining" in first_by_name:
            reason = "the loop has '#pragma disable_loop_pipelining'"
        else:
            continue
        context.warn_once(f"'#pragma {pragma.name}' is ignored: {reason}", pragma.span.start)
    return pragmas


def _evaluate_pragma(context: LoweringContext, syntax: PragmaSyntax) -> Pragma:
    context.file_scope.constructs.setdefault(syntax.name, syntax.span.start)
    value = None
    if syntax.value is not None:
        description = f"the value of '#pragma {syntax.name}'"
        value = context.evaluate_integer(syntax.value, description)
        minimum = 1 if syntax.name == "ii" else 0
        if value < minimum:
            raise context.make_error(
                f"{description} must be at least {minimum}, got {value}", syntax.value
            )
    array_name = re.match(r"\w+", syntax.array or "")
    if array_name and not context.find_symbol(array_name[0]):
        message = f"'#pragma ivdep' names '{array_name[0]}', which is not declared before the loop"
        message += format_suggestion(array_name[0], context.list_visible_names())
        context.warn_once(message, syntax.span.start)
    return Pragma(syntax.name, value, syntax.span, syntax.array)


def evaluate_fusion_pragma(context: LoweringContext, syntax: FusionSyntax) -> tuple[Pragma, int]:
    """Return the pragma for the loops that `syntax` covers, and the depth of the deepest."""
    context.file_scope.constructs.setdefault("loop_fuse", syntax.span.start)
    depth = 1
    if syntax.depth is not None:
        depth = context.evaluate_integer(syntax.depth, "the depth of '#pragma loop_fuse'")
        if depth < 0:
            raise context.make_error(
                f"the depth of '#pragma loop_fuse' must be at least 0, got {depth}", syntax.depth
            )
    pragma = Pragma("loop_fuse", int(syntax.is_independent), syntax.span)
    return pragma, get_loop_depth(context) + depth


def get_loop_depth(context: LoweringContext) -> int:
    return context.builder.loop.depth if context.builder.loop else 0


def _is_depth_undefined(context: LoweringContext, syntax: AttributeSyntax) -> bool:
    """Return whether `syntax` is `depth(NAME)` with `NAME` undefined, and warn if so.

    A channel depth is only a hint, so a missing macro need not prevent an estimate.
    """
    if syntax.name != "depth" or len(syntax.arguments) != 1:
        return False
    argument = syntax.arguments[0]
    if not isinstance(argument, c_ast.ID) or context.find_symbol(argument.name):
        return False
    context.warn_once(f"'{argument.name}' is not defined; assuming a channel depth of 0")
    return True


def _evaluate_attribute(context: LoweringContext, syntax: AttributeSyntax) -> Attribute:
    context.file_scope.constructs.setdefault(syntax.name, syntax.span.start)
    arguments = tuple(
        parse_string_literal(argument.value)
        if isinstance(argument, c_ast.Constant) and argument.type == "string"
        else context.evaluate_integer(argument, f"an argument of '{syntax.name}'")
        for argument in syntax.arguments
    )
    if syntax.name in _SIZE_ATTRIBUTES and 0 in arguments[1:]:
        message = f"'{syntax.name}' has a size of 0, which is read as 1"
        context.warn_once(message, syntax.span.start)
        arguments = (arguments[0], *(size or 1 for size in arguments[1:]))
    expected = _find_argument_error(syntax.name, arguments)
    if expected:
        raise SourceError(syntax.span.start, f"attribute '{syntax.name}' expects {expected}")
    return Attribute(arguments, syntax.span)


def _find_argument_error(name: str, arguments: tuple[int | str, ...]) -> str | None:
    """Return a description of the expected arguments if `arguments` are invalid, else None."""
    if name in _STRING_ATTRIBUTES and [type(argument) for argument in arguments] != [str]:
        return "one string argument"
    spec = _ARGUMENT_SPECS.get(name)
    if spec is None:
        return None
    if len(arguments) not in spec.argument_counts:
        counts = " or ".join(map(str, spec.argument_counts[:3]))
        return f"{counts} argument{'' if counts == '1' else 's'}, got {len(arguments)}"
    for argument in arguments:
        if isinstance(argument, str) or not spec.minimum <= argument <= _MAX_ARGUMENT:
            return f"integers from {spec.minimum} to {_MAX_ARGUMENT:,}, got {argument!r}"
        if spec.is_power_of_two and argument & (argument - 1):
            return f"a power of two, got {argument}"
    return None
