"""Lowering of a parsed program: the declarations once, then each kernel into a separate graph.

Type checking and lowering are a single pass. Constant expressions need no separate evaluator,
because the graph builder folds constants.
"""

from collections.abc import Container

from frontend import limits
from frontend.diagnostics import Location, SourceError
from frontend.graph.program import Program
from frontend.lowering import calls, declarations, expressions, literals, loops, lvalues, statements
from frontend.lowering.context import FileScope, Handlers, LoweringContext
from frontend.lowering.functions import LoweredFunction, lower_function
from frontend.lowering.kernels import lower_kernel
from frontend.lowering.symbols import FunctionSymbol
from frontend.lowering.types import OversizedValueError
from frontend.syntax.unit import TranslationUnit

_HANDLERS: Handlers = {
    **calls.HANDLERS,
    **declarations.HANDLERS,
    **expressions.HANDLERS,
    **literals.HANDLERS,
    **loops.HANDLERS,
    **lvalues.HANDLERS,
    **statements.HANDLERS,
}


class NoKernelError(SourceError):
    """The source is valid but defines no kernel, as in a header file."""


def lower_program(unit: TranslationUnit, kernel_names: Container[str] | None = None) -> Program:
    file_scope, start_location = FileScope(unit, _HANDLERS), Location(unit.paths[-1], 1)
    context = LoweringContext(file_scope, start_location)
    kernels = []
    try:
        for declaration in unit.declarations:
            context.lower_syntax(declaration)
        for function in _list_kernel_functions(file_scope):
            if kernel_names is None or function.name in kernel_names:
                context = LoweringContext(file_scope, function.syntax.coord)
                kernels.append(lower_kernel(context, function))
    except OversizedValueError:
        location = context.builder.location
        raise limits.make_limit_error(
            location, "scalars in one value", limits.VALUE_SCALARS
        ) from None
    if not kernels:
        raise NoKernelError(start_location, "the source defines no kernel")
    channels, warnings = (
        tuple(file_scope.channels.values()),
        (*unit.warnings, *file_scope.warnings.values()),
    )
    return Program(
        tuple(kernels),
        channels,
        unit.sources,
        unit.hints,
        warnings,
        memory_declarations=tuple(file_scope.memory_declarations),
        extensions=unit.extensions,
        channel_suffixes=tuple(file_scope.channel_suffixes.items()),
        constructs=tuple(file_scope.constructs.items()),
    )


def lower_named_function(unit: TranslationUnit, name: str) -> LoweredFunction | None:
    """Return the function `name` of `unit`, or None if `unit` does not define it."""
    file_scope = FileScope(unit, _HANDLERS)
    context = LoweringContext(file_scope, Location(unit.paths[-1], 1))
    for declaration in unit.declarations:
        context.lower_syntax(declaration)
    function = file_scope.symbols.get(name)
    if not isinstance(function, FunctionSymbol) or function.definition is None:
        return None
    return lower_function(LoweringContext(file_scope, function.syntax.coord), function)


def _list_kernel_functions(file_scope: FileScope) -> list[FunctionSymbol]:
    """Return the kernel functions in definition order."""
    symbols = file_scope.symbols.values()
    kernels = {f.definition: f for f in symbols if isinstance(f, FunctionSymbol) and f.is_kernel}
    return [kernels[syntax] for syntax in file_scope.unit.declarations if syntax in kernels]
