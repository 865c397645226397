"""Shared lowering state, and dispatch from a syntax node to its handler.

Expressions, statements and declarations are mutually recursive. Each module exports a handler table
and calls the others only through `LoweringContext`, which avoids circular imports.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from pycparser import c_ast

from frontend import limits
from frontend.diagnostics import (
    Location,
    SourceError,
    SourceWarning,
    UnknownNameError,
    format_suggestion,
)
from frontend.graph.builder import Builder
from frontend.graph.nodes import Buffer, Channel, LoopSource, Node, Pragma
from frontend.graph.program import MemoryDeclaration
from frontend.lowering.flow import ControlFlow, SsaVariable
from frontend.lowering.operands import Operand, RValue
from frontend.lowering.symbols import FunctionSymbol, MemoryVariable, Symbol
from frontend.lowering.types import BOOL, INT, NumericType, Type
from frontend.syntax.unit import RangeSyntax, TranslationUnit

Scope = dict[str, Symbol]  # tags are keyed as "struct name", "union name" and "enum name"
Handlers = Mapping[type, Callable[["LoweringContext", Any], Operand | None]]


class FileScope:
    """State shared by all kernels of a program."""

    def __init__(self, unit: TranslationUnit, handlers: Handlers) -> None:
        self.unit = unit
        self.handlers = handlers
        self.symbols: Scope = {}
        self.channels: dict[str, Channel] = {}
        self.pointer_tables: dict[MemoryVariable, c_ast.Node] = {}  # with their initialisers
        self.loop_sources: dict[c_ast.Node, LoopSource] = {}
        self.warnings: dict[str, SourceWarning] = {}  # by message
        self.memory_declarations: dict[MemoryDeclaration, None] = {}
        self.channel_suffixes: dict[str, Location] = {}
        self.constructs: dict[str, Location] = {}  # attributes, pragmas and vendor built-ins
        self.inlined_node_count = 0  # syntax nodes


class InlineFrame:
    """State of one function while it is being inlined."""

    def __init__(self, function: FunctionSymbol) -> None:
        self.function = function
        self.function_info = function.get_info()
        self.result = SsaVariable("", function.return_type)
        self.break_target: object = None
        self.continue_target: object = None
        self.forward_labels: set[str] = set()  # not yet reached, in the enclosing blocks
        self.backward_labels: set[str] = set()  # headers of the enclosing `goto` loops


class ConstantInitialiser(NamedTuple):
    """A private array with constant initial values, which `effects` in `body` store."""

    buffer: Buffer
    entries: Mapping[int, Node]  # by byte offset
    body: list[Node]
    effects: list[Node]


class LoweringContext:
    """State for lowering one kernel, or the file-scope declarations, into a separate graph."""

    def __init__(self, file_scope: FileScope, location: Location) -> None:
        self.file_scope = file_scope
        self.builder = Builder(location)
        self.flow = ControlFlow(self.builder)
        self.scopes: list[Scope] = [file_scope.symbols]
        self.frames: list[InlineFrame] = []
        self.loop: LoopSource | None = None  # the innermost enclosing loop
        self.fusion_regions: list[tuple[Pragma, int]] = []  # with the deepest loop level of each
        self.shared_buffers: dict[c_ast.Node, Buffer] = {}  # shared by all inlined copies
        self.shared_values: dict[c_ast.Node, RValue] = {}
        self.constant_initialisers: list[ConstantInitialiser] = []
        self.queries_ids = False
        self.queries_compute_id = False
        self._handlers = file_scope.handlers
        self._max_node_number = self.builder.true.number + limits.ROLLED_OPERATORS

    @property
    def frame(self) -> InlineFrame:
        if not self.frames:
            raise self.make_error("this construct is only allowed inside a function")
        return self.frames[-1]

    def lower_syntax(self, syntax: c_ast.Node) -> Operand | None:
        """Lower a statement, declaration or expression; new nodes get the location of `syntax`."""
        builder = self.builder
        outer_location, builder.location = builder.location, syntax.coord or builder.location
        operand = self._handlers.get(type(syntax), _reject_construct)(self, syntax)
        builder.location = outer_location
        return operand

    def lower_operand(self, expression: c_ast.Node) -> Operand:
        operand = self.lower_syntax(expression)
        if operand is None:
            raise self.make_error("expected an expression with a value", expression)
        return operand

    def lower_rvalue(self, expression: c_ast.Node) -> RValue:
        builder = self.builder
        outer_location, builder.location = builder.location, expression.coord or builder.location
        operand = self._handlers.get(type(expression), _reject_construct)(self, expression)
        if operand is None:
            raise self.make_error("expected an expression with a value")
        value = operand if type(operand) is RValue else operand.read_value(self.flow)
        nodes = value.nodes
        if nodes and nodes[-1].number > self._max_node_number and nodes[-1].op != "constant":
            limit_name = "operators before unrolling"
            raise limits.make_limit_error(builder.location, limit_name, limits.ROLLED_OPERATORS)
        builder.location = outer_location
        return value

    def evaluate_integer(self, expression: c_ast.Node, description: str) -> int:
        """Return the value of the constant `expression`; `description` names it in errors."""
        value = self.lower_rvalue(expression)
        type = value.type
        if isinstance(type, NumericType) and type.lanes == 1 and not type.scalar.is_float:
            node = value.nodes[0]
            if node.op == "constant":
                return int(node.detail)
        raise self.make_error(f"{description} must be an integer constant", expression)

    def evaluate_range(self, syntax: c_ast.Node | RangeSyntax, description: str) -> tuple[int, int]:
        """Return the inclusive bounds of a constant range; a single constant is both bounds."""
        if isinstance(syntax, RangeSyntax):
            return self.evaluate_integer(syntax.first, description), self.evaluate_integer(
                syntax.last, description
            )
        value = self.evaluate_integer(syntax, description)
        return value, value

    def infer_type(self, expression: c_ast.Node) -> Type:
        """Return the type of `expression` without emitting its side effects."""
        flow = self.flow
        path, values = flow.path, flow.take_snapshot()
        flow.path = self.builder.false
        type = self.lower_operand(expression).type
        flow.path = path
        flow.restore_snapshot(values)
        is_comparison = (
            isinstance(expression, c_ast.BinaryOp) or getattr(expression, "op", "") == "!"
        )
        return INT if type is BOOL and is_comparison else type  # int in C, but a bool in the graph

    def find_symbol(self, name: str) -> Symbol | None:
        for scope in reversed(self.scopes):
            if name in scope:
                return scope[name]
        return None

    def declare_symbol(self, name: str, symbol: Symbol) -> None:
        if name in self.scopes[-1]:
            raise self.make_error(f"'{name}' is already declared in this scope")
        self.scopes[-1][name] = symbol

    def open_scope(self) -> None:
        self.scopes.append({})

    def close_scope(self) -> None:
        for symbol in self.scopes.pop().values():
            if type(symbol) is SsaVariable:
                symbol.in_scope = False
                self.flow.remove_variable(symbol)

    def list_visible_names(self) -> list[str]:
        return [name for scope in self.scopes for name in scope if " " not in name]

    def make_error(self, message: str, syntax: c_ast.Node | None = None) -> SourceError:
        location = syntax.coord if syntax is not None else None
        return SourceError(location or self.builder.location, message)

    def make_unknown_name_error(
        self, prefix: str, name: str, known_names: Iterable[str]
    ) -> SourceError:
        message = f"{prefix} '{name}'{format_suggestion(name, known_names)}"
        return UnknownNameError(self.builder.location, message, name=name)

    def warn_once(self, message: str, location: Location | None = None) -> None:
        warning = SourceWarning(location or self.builder.location, message)
        self.file_scope.warnings.setdefault(message, warning)


def _reject_construct(context: LoweringContext, syntax: c_ast.Node) -> None:
    raise context.make_error("OpenCL C does not allow this construct here")
