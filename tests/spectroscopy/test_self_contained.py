import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from spectroscopy.errors import InputError
from spectroscopy.self_contained import require_self_contained
from tests.tiny_model import tiny_model


def routes(message, seen=()):
    """Every chain of fields from `message` to a tensor, found in ONNX's own schema."""
    for field in message.fields:
        if field.message_type is None or seen.count(field) == 1:
            continue
        if field.message_type.name == "TensorProto":
            yield (field.name,)
        else:
            yield from ((field.name, *rest) for rest in routes(field.message_type, (*seen, field)))


def reach(message, route):
    for name in route:
        part = getattr(message, name)
        message = part.add() if hasattr(part, "add") else part
    return message


def test_external_data_is_found_wherever_the_format_can_hold_a_tensor():
    every = list(routes(onnx.ModelProto.DESCRIPTOR))
    assert ("graph", "node", "attribute", "g", "sparse_initializer", "values") in every
    for route in every:
        model = onnx.ModelProto()
        tensor = reach(model, route)
        tensor.CopyFrom(numpy_helper.from_array(np.ones(2)))
        require_self_contained(model.SerializeToString(), "m.onnx")
        tensor.data_location = TensorProto.EXTERNAL
        with pytest.raises(InputError, match=r"m\.onnx keeps tensor data outside itself"):
            require_self_contained(model.SerializeToString(), "m.onnx")


def test_a_vendors_operator_is_refused():
    model = onnx.load_from_string(tiny_model().content)
    model.graph.node.append(helper.make_node("EPContext", [], ["x"], domain="com.microsoft"))
    with pytest.raises(InputError, match="not standard ONNX"):
        require_self_contained(model.SerializeToString(), "m.onnx")


def test_the_runtimes_own_format_is_refused_even_where_it_also_reads_as_protobuf():
    with pytest.raises(InputError, match="own format"):
        require_self_contained(b"\x12\x06..ORTM", "m.onnx")


@given(st.binary(max_size=60))
def test_whatever_passes_holds_no_external_tensor_for_the_real_parser_either(tail):
    content = b"\x3a" + bytes([len(tail) + 2]) + b"\x2a" + bytes([len(tail)]) + tail
    try:
        require_self_contained(content, "m.onnx")
        (tensor,) = onnx.load_from_string(content).graph.initializer
    except Exception as error:
        assert type(error).__name__ in ("InputError", "DecodeError")
    else:
        assert tensor.data_location == TensorProto.DEFAULT
