"""The vendor's built-ins that select hardware: LSU kinds and pipeline registers."""

from frontend.graph.nodes import Access, LsuRequest, Node
from frontend.lowering.builtins.call import Builtin, BuiltinCall
from frontend.lowering.conversions import convert_value
from frontend.lowering.operands import VOID_VALUE, RValue
from frontend.lowering.types import PointerType

_MAX_CACHE_BYTES = 2**30


def _make_access_builtin(request: LsuRequest, argument_count: int, is_store: bool) -> Builtin:
    def lower_call(call: BuiltinCall) -> RValue:
        _record_construct(call)
        flow, builder, lvalue = call.flow, call.builder, call.dereference_argument(0)
        effects = builder.loop.body if builder.loop else builder.body
        first_index, result, detail = len(effects), VOID_VALUE, request
        if is_store:
            lvalue.write_value(flow, convert_value(flow, call.arguments[1], lvalue.type))
        else:
            result = lvalue.read_value(flow)
            if argument_count > 1:
                detail = request._replace(cache_bytes=_evaluate_cache_bytes(call))
        if lvalue.space != "global":
            call.context.warn_once(
                f"'{call.name}' selects an LSU only in global memory, not in {lvalue.space} memory"
            )
            return result
        for access in effects[first_index:]:
            if isinstance(access, Access):
                access.detail = detail
        return result

    return Builtin((argument_count,), lower_call)


def _record_construct(call: BuiltinCall) -> None:
    call.context.file_scope.constructs.setdefault(call.name, call.builder.location)


def _evaluate_cache_bytes(call: BuiltinCall) -> int:
    size = call.arguments[1].nodes[0] if len(call.arguments[1].nodes) == 1 else None
    is_integer = size is not None and size.op == "constant" and not size.type.is_float
    if size is None or not is_integer or not 0 <= size.detail <= _MAX_CACHE_BYTES:
        raise call.context.make_error(
            f"the cache size of '{call.name}' must be an integer constant "
            f"from 0 to {_MAX_CACHE_BYTES:,}",
            call.syntax[1],
        )
    return int(size.detail)


def _lower_register(call: BuiltinCall) -> RValue:
    """Return the argument behind one register. An on-chip address is only an index in hardware."""
    _record_construct(call)
    value = call.arguments[0]
    if isinstance(value.type, PointerType) and value.type.space != "global":
        return value

    def add_register(node: Node) -> Node:
        return call.builder.make_pure("bitcast", node.type, (node,), call.builder.location)

    return RValue(value.type, tuple(map(add_register, value.nodes)))


BUILTINS = {
    "__pipelined_load": _make_access_builtin(LsuRequest("pipelined"), 1, False),
    "__prefetching_load": _make_access_builtin(LsuRequest("prefetching"), 1, False),
    "__burst_coalesced_load": _make_access_builtin(LsuRequest("burst-coalesced"), 1, False),
    "__burst_coalesced_cached_load": _make_access_builtin(LsuRequest("burst-coalesced"), 2, False),
    "__pipelined_store": _make_access_builtin(LsuRequest("pipelined"), 2, True),
    "__burst_coalesced_store": _make_access_builtin(LsuRequest("burst-coalesced"), 2, True),
    **dict.fromkeys(("__fpga_reg", "__builtin_fpga_reg"), Builtin((1,), _lower_register)),
}
