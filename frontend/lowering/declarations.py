"""Lowering of variable, channel and function declarations.

A variable is an SSA value unless it needs an address: it is or contains an array or a union, its
address is taken, it is not private, or it has the `memory` attribute.
"""

from pycparser import c_ast

from frontend import limits
from frontend.graph.folding.addresses import split_displacement
from frontend.graph.nodes import HOST_PORT, AddressSpace, Buffer, Channel
from frontend.graph.program import Attribute, DeclarationKind
from frontend.lowering import storage
from frontend.lowering.attributes import evaluate_attributes, get_integer_argument
from frontend.lowering.context import ConstantInitialiser, Handlers, LoweringContext
from frontend.lowering.conversions import convert_value, infer_address_space
from frontend.lowering.declarators import (
    declare_typedef,
    get_address_space,
    require_complete_type,
    resolve_parameters,
    resolve_type,
)
from frontend.lowering.flow import SsaVariable
from frontend.lowering.initialisers import Initialiser
from frontend.lowering.operands import RValue, make_buffer_lvalue
from frontend.lowering.placement import check_placement
from frontend.lowering.symbols import FormalParameter, FunctionSymbol, MemoryVariable, QualifiedType
from frontend.lowering.types import (
    ArrayType,
    ChannelType,
    ImageType,
    PointerType,
    get_array_shape,
)
from frontend.preprocessor.literals import parse_string_literal


def bind_parameter(context: LoweringContext, formal: FormalParameter, argument: RValue) -> None:
    """Declare parameter `formal` of the function being inlined, initialised to `argument`."""
    flow, name = context.flow, formal.syntax.name
    if not name:
        return
    type, is_const = argument.type, "const" in formal.declared.qualifiers
    is_opaque = isinstance(type, ChannelType | ImageType)
    if not is_opaque and (
        type.needs_memory or formal.syntax in context.frame.function_info.address_taken
    ):
        buffer = storage.create_buffer(context, name, "private", type)
        make_buffer_lvalue(flow, buffer, type).write_value(flow, argument.nodes)
        context.declare_symbol(name, MemoryVariable(type, buffer, is_const))
    else:
        variable = SsaVariable(name, type, is_const or is_opaque)
        context.declare_symbol(name, variable)
        flow.assign_variable(variable, argument.nodes)


def make_channel_type(
    context: LoweringContext, name: str, declared: QualifiedType, attributes: dict[str, Attribute]
) -> ChannelType:
    """Return the type of a channel or pipe end. Ends with one `name` share a `Channel`, which for a
    pipe has the greatest of their depths."""
    element, dimensions = get_array_shape(declared.type)
    require_complete_type(context, declared.type, f"the channel '{name}'")
    end = Channel(
        name,
        sum(leaf.scalar.bits for leaf in element.get_leaves()),
        dimensions,
        get_integer_argument(attributes, "depth"),
        _get_port_name(attributes),
        context.builder.location,
        tuple(leaf.scalar for leaf in element.get_leaves()),
        "pipe" in declared.qualifiers,
    )
    channel = context.file_scope.channels.setdefault(name, end)
    if end.is_pipe and end.depth > channel.depth:
        channel = context.file_scope.channels[name] = channel._replace(depth=end.depth)
    if (end.scalars, end.dimensions) != (channel.scalars, channel.dimensions):
        context.warn_once(f"'{name}' has another type at {channel.location}, which is used")
    elif end.depth > channel.depth:
        context.warn_once(f"'{name}' has another depth at {channel.location}, which is used")
    return ChannelType(channel, element, dimensions, "blocking" in attributes)


def _get_port_name(attributes: dict[str, Attribute]) -> str | None:
    if "io" in attributes:
        return str(attributes["io"].arguments[0])
    return HOST_PORT if "intel_host_accessible" in attributes else None


def annotate_buffer(
    buffer: Buffer, qualifiers: frozenset[str], attributes: dict[str, Attribute]
) -> None:
    buffer.volatile = "volatile" in qualifiers
    buffer.attributes = {name: attribute.arguments for name, attribute in attributes.items()}


def _lower_declaration(context: LoweringContext, syntax: c_ast.Decl) -> None:
    if isinstance(syntax.type, c_ast.FuncDecl):
        _declare_function(context, syntax, None)
        return
    declared = resolve_type(context, syntax.type)
    if syntax.name is None:
        return
    attributes = evaluate_attributes(context, syntax) if syntax.attributes else {}
    type, qualifiers = declared.type, declared.qualifiers
    if attributes:
        _check_variable_attributes(context, syntax.name, declared, attributes)
    if "channel" in qualifiers:
        if context.frames:
            raise context.make_error(f"channel '{syntax.name}' must be declared at file scope")
        channel_type = make_channel_type(context, syntax.name, declared, attributes)
        if not isinstance(context.find_symbol(syntax.name), ChannelType):  # C allows redeclaration
            context.declare_symbol(syntax.name, channel_type)
        return
    if "pipe" in qualifiers:
        raise context.make_error(f"pipe '{syntax.name}' must be a kernel argument; use a channel")
    if "extern" in syntax.storage and syntax.init is None:
        return
    if not (isinstance(type, ArrayType) and syntax.init is not None):
        require_complete_type(context, type, f"'{syntax.name}'")
    if not context.frames:
        _declare_file_scope_variable(context, syntax, declared, attributes)
        return
    space = get_address_space(qualifiers)
    is_static = "static" in syntax.storage and space == "private" and "const" not in qualifiers
    if space == "global" or is_static:
        raise context.make_error(
            f"function-scope variable '{syntax.name}' cannot be global or static"
        )
    if space == "local" and syntax.init is not None:
        context.warn_once(f"OpenCL C forbids an initialiser for the local variable '{syntax.name}'")
    is_address_taken = syntax in context.frame.function_info.address_taken
    if space != "private" or type.needs_memory or is_address_taken or "memory" in attributes:
        _declare_memory_variable(context, syntax, declared, space, attributes)
    else:
        _declare_ssa_variable(context, syntax, declared)


def _check_variable_attributes(
    context: LoweringContext, name: str, declared: QualifiedType, attributes: dict[str, Attribute]
) -> None:
    kind: DeclarationKind = "variable" if context.frames else "file-scope variable"
    if "channel" in declared.qualifiers:
        kind = "channel or pipe"
    sizes_bytes = declared.type.get_first_scalar().size_bytes, declared.type.size_bytes
    check_placement(context, name, kind, attributes, sizes_bytes)


def _check_function_attributes(context: LoweringContext, function: FunctionSymbol) -> None:
    if function.definition:  # a prototype need not say `kernel`
        is_kernel = function.is_kernel
        check_placement(
            context, function.name, "kernel" if is_kernel else "function", function.attributes
        )
    for declared, syntax in function.formals:
        if syntax.attributes:
            kind: DeclarationKind = "parameter"
            if declared.qualifiers & {"pipe", "channel"}:
                kind = "channel or pipe"
            elif isinstance(declared.type, PointerType | ImageType):
                is_local = isinstance(declared.type, PointerType) and declared.type.space == "local"
                kind = "local pointer argument" if is_local else "global pointer argument"
            check_placement(context, syntax.name or "", kind, evaluate_attributes(context, syntax))


def _declare_ssa_variable(
    context: LoweringContext, syntax: c_ast.Decl, declared: QualifiedType
) -> None:
    flow, type = context.flow, declared.type
    variable = SsaVariable(syntax.name, type, "const" in declared.qualifiers)
    context.declare_symbol(syntax.name, variable)
    if isinstance(syntax.init, c_ast.InitList):
        entries = Initialiser(context, type, syntax.init).entries
        flow.assign_variable(variable, storage.gather_leaf_values(flow, type, entries))
    elif syntax.init is not None:
        value = context.lower_rvalue(syntax.init)
        variable.type = infer_address_space(type, value.type)
        flow.assign_variable(variable, convert_value(flow, value, variable.type))


def _declare_file_scope_variable(
    context: LoweringContext,
    syntax: c_ast.Decl,
    declared: QualifiedType,
    attributes: dict[str, Attribute],
) -> None:
    qualifiers = declared.qualifiers
    message = f"file-scope variable '{syntax.name}' must be constant"
    if get_address_space(qualifiers, "constant") != "constant":
        raise context.make_error(message)
    if qualifiers.isdisjoint(("const", "constant")):
        if syntax.init is None:
            raise context.make_error(message)
        context.warn_once(f"{message}; assuming that it is")
    _declare_memory_variable(context, syntax, declared, "constant", attributes)


def _declare_memory_variable(
    context: LoweringContext,
    syntax: c_ast.Decl,
    declared: QualifiedType,
    space: AddressSpace,
    attributes: dict[str, Attribute],
) -> None:
    type, name, is_const = declared.type, syntax.name, "const" in declared.qualifiers
    is_const |= space == "constant"
    buffer = context.shared_buffers.get(syntax)
    if buffer is None or (type.is_complete and buffer.size_bytes != type.size_bytes):
        buffer = storage.create_buffer(context, name, space, type)
        annotate_buffer(buffer, declared.qualifiers, attributes)
    context.declare_symbol(
        name, MemoryVariable(type, buffer, is_const)
    )  # in scope in its initialiser
    entries: storage.InitialValues | None = {} if space == "constant" else None
    if syntax.init is not None:
        initialiser = Initialiser(context, type, syntax.init)
        type, entries = initialiser.type, initialiser.entries
        storage.set_buffer_shape(buffer, type)
    variable = context.scopes[-1][name] = MemoryVariable(type, buffer, is_const)
    if entries is not None and is_const and space != "local" and storage.are_constant(entries):
        storage.set_constant_contents(buffer, entries)
    elif entries is not None:
        if space == "constant":
            _register_pointer_table(context, variable, entries, syntax.init)
        body = context.builder.loop.body if context.builder.loop else context.builder.body
        effect_count = len(body)
        storage.initialise_buffer(context, buffer, type, entries)
        if _can_become_table(buffer, entries):
            context.constant_initialisers.append(
                ConstantInitialiser(buffer, entries, body, body[effect_count:])
            )
    if buffer.space != "private":
        context.shared_buffers[syntax] = buffer


def _can_become_table(buffer: Buffer, entries: storage.InitialValues) -> bool:
    is_plain = buffer.space == "private" and not (buffer.volatile or buffer.attributes)
    is_small = (buffer.size_bytes or 0) <= limits.TABLE_BYTES
    return is_plain and is_small and storage.are_constant(entries)


def _register_pointer_table(
    context: LoweringContext,
    table: MemoryVariable,
    entries: storage.InitialValues,
    initialiser: c_ast.Node,
) -> None:
    """Make `table`, a constant that contains pointers, a private buffer that each kernel fills.

    Addresses are symbolic, so they cannot be stored as constant bytes.
    """
    if any(split_displacement(node)[0].op not in ("constant", "base") for node in entries.values()):
        raise context.make_error(
            f"the initialiser of '{table.buffer.name}' must be a constant expression"
        )
    table.buffer.space = "private"
    if not context.frames:
        context.file_scope.pointer_tables[table] = initialiser


def _declare_function(
    context: LoweringContext, syntax: c_ast.Decl, definition: c_ast.FuncDef | None
) -> None:
    if not isinstance(syntax.type, c_ast.FuncDecl):
        raise context.make_error(f"'{syntax.name}' has a body but is not a function")
    return_type = resolve_type(context, syntax.type.type).type
    if isinstance(return_type, ArrayType | ImageType):
        raise context.make_error(f"function '{syntax.name}' cannot return '{return_type}'")
    function = FunctionSymbol(syntax, return_type, resolve_parameters(context, syntax.type))
    function.definition = definition
    function.attributes = evaluate_attributes(context, syntax)
    previous = context.file_scope.symbols.get(function.name)
    if isinstance(previous, FunctionSymbol):
        if "overloadable" in function.attributes:
            function.overloads = [*previous.overloads, previous]
        elif previous.definition and definition:
            raise context.make_error(
                f"'{function.name}' is already defined at {previous.syntax.coord}"
            )
        elif previous.definition:
            return
        else:
            function.attributes = previous.attributes | function.attributes
            function.is_kernel |= previous.is_kernel
    elif previous is not None:
        raise context.make_error(
            f"'{function.name}' is already declared as a different kind of symbol"
        )
    _check_function_attributes(context, function)
    if function.is_kernel and definition:
        _declare_pipes(context, function)
    context.file_scope.symbols[function.name] = function


def _declare_pipes(context: LoweringContext, kernel: FunctionSymbol) -> None:
    """Record the pipe arguments of `kernel`, so that each depth is final before any is used."""
    for declared, syntax in kernel.formals:
        if "pipe" in declared.qualifiers and syntax.name:
            context.builder.location = syntax.coord or context.builder.location
            make_channel_type(context, syntax.name, declared, evaluate_attributes(context, syntax))


def _lower_function_definition(context: LoweringContext, syntax: c_ast.FuncDef) -> None:
    _declare_function(context, syntax.decl, syntax)


def _lower_declaration_list(context: LoweringContext, syntax: c_ast.DeclList) -> None:
    for declaration in syntax.decls:
        context.lower_syntax(declaration)


def _check_static_assertion(context: LoweringContext, syntax: c_ast.StaticAssert) -> None:
    if not context.evaluate_integer(syntax.cond, "a static assertion"):
        reason = f": {parse_string_literal(syntax.message.value)}" if syntax.message else ""
        raise context.make_error(f"static assertion failed{reason}")


HANDLERS: Handlers = {
    c_ast.Decl: _lower_declaration,
    c_ast.DeclList: _lower_declaration_list,
    c_ast.FuncDef: _lower_function_definition,
    c_ast.Typedef: declare_typedef,
    c_ast.StaticAssert: _check_static_assertion,
}
