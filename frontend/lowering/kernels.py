"""Lowering of one kernel: its argument nodes are created, then its body is inlined."""

from frontend.graph import scalars
from frontend.graph.nodes import Buffer, Node
from frontend.graph.program import Kernel, KernelParameter, StructLayout
from frontend.graph.scalars import Scalar
from frontend.lowering.attributes import evaluate_attributes
from frontend.lowering.calls import inline_function
from frontend.lowering.context import LoweringContext
from frontend.lowering.declarations import annotate_buffer, make_channel_type
from frontend.lowering.declarators import require_complete_type
from frontend.lowering.initialisers import Initialiser
from frontend.lowering.operands import RValue
from frontend.lowering.storage import initialise_buffer
from frontend.lowering.symbols import FormalParameter, FunctionSymbol
from frontend.lowering.tables import convert_read_only_arrays
from frontend.lowering.types import FLOAT, VOID, ImageType, PointerType, RecordType, get_array_shape

_PIXEL_TYPE = FLOAT.to_lane_count(4)


def lower_kernel(context: LoweringContext, function: FunctionSymbol) -> Kernel:
    if function.return_type is not VOID:
        raise context.make_error(f"the kernel '{function.name}' must return void")
    signature = _SignatureBuilder(context)
    arguments = [signature.add_parameter(formal) for formal in function.formals]
    context.builder.location = function.syntax.coord
    for (type, buffer, _), initialiser in context.file_scope.pointer_tables.items():
        initialise_buffer(context, buffer, type, Initialiser(context, type, initialiser).entries)
    inline_function(context, function, arguments)
    kernel = Kernel(
        function.name,
        function.syntax.coord,
        context.file_scope.unit.functions[function.definition],
        tuple(signature.parameters),
        function.attributes,
        context.builder.body,
        context.queries_ids,
        tuple(_make_struct_layout(record) for record in signature.records),
        context.queries_compute_id,
        context.file_scope.unit.float_regions,
    )
    if context.constant_initialisers:
        convert_read_only_arrays(kernel, context.constant_initialisers)
    return kernel


class _SignatureBuilder:
    """Collects the host-visible parameters: a buffer per pointer or image, otherwise scalars."""

    def __init__(self, context: LoweringContext) -> None:
        self._context = context
        self.parameters: list[KernelParameter] = []
        self.records: dict[RecordType, None] = {}

    def add_parameter(self, formal: FormalParameter) -> RValue:
        context, type = self._context, formal.declared.type
        context.builder.location = formal.syntax.coord or context.builder.location
        name = formal.syntax.name or f"({len(self.parameters)})"
        if formal.declared.qualifiers & {"pipe", "channel"}:
            channel_type = make_channel_type(
                context, name, formal.declared, evaluate_attributes(context, formal.syntax)
            )
            return RValue(channel_type, (context.builder.make_constant(scalars.INT, 0),))
        if isinstance(type, PointerType):
            return RValue(type, (self._add_buffer(name, type, formal),))
        if isinstance(type, ImageType):
            pixels = self._add_buffer(name, PointerType(_PIXEL_TYPE, "global"), formal)
            pixels.detail.is_image = True
            pixels.detail.restrict = True  # a kernel may not both read and write one image
            extents = [self._add_scalar(f"{name}.{axis}", scalars.INT) for axis in type.axes]
            return RValue(type, (pixels, *extents))
        require_complete_type(context, type, f"the argument '{name}'")
        nodes = [self._add_scalar(name + leaf.path, leaf.scalar) for leaf in type.get_leaves()]
        return RValue(type, tuple(nodes))

    def _add_scalar(self, name: str, scalar: Scalar) -> Node:
        builder = self._context.builder
        self.parameters.append(KernelParameter(name, scalar, builder.location))
        return builder.make_pure("argument", scalar, (), name)

    def _add_buffer(self, name: str, pointer: PointerType, formal: FormalParameter) -> Node:
        context, location = self._context, self._context.builder.location
        if pointer.space == "private":
            raise context.make_error(
                f"the kernel argument '{name}' must point to global, constant or local memory"
            )
        element_type, _ = get_array_shape(pointer.target)
        buffer = Buffer(name, pointer.space, None, element_type.get_first_scalar(), location)
        annotate_buffer(buffer, frozenset(), evaluate_attributes(context, formal.syntax))
        buffer.item_bytes = element_type.size_bytes or 1
        buffer.is_argument = True
        buffer.restrict = "restrict" in formal.declared.qualifiers
        buffer.volatile = pointer.is_volatile
        if (
            isinstance(element_type, RecordType)
            and element_type.is_complete
            and pointer.space != "local"
        ):
            self.records[element_type] = None
        self.parameters.append(KernelParameter(name, scalars.ADDRESS, location, buffer))
        return context.builder.make_base(buffer)


def _make_struct_layout(record: RecordType) -> StructLayout:
    sizes = record.size_bytes, record.used_bytes, record.alignment_bytes
    return StructLayout(record.name, *sizes, record.location)
