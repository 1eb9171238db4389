#include "proto/attributes.hpp"

#include <onnx/onnx_pb.h>

#include <iterator>

#include "proto/skeleton.hpp"

namespace onnxslim {
namespace {

using Proto = onnx::AttributeProto;

void clearData(onnx::TensorProto& stub) {
  stub.clear_dims();
  stub.clear_data_type();
  stub.clear_raw_data();
}

Attribute::Content takeContent(Proto& proto, const std::vector<Tensor>& tensors, const GraphDecoder& decodeGraph) {
  Attribute::Content content;
  if (proto.type() == Proto::INT) {
    content = proto.i();
    proto.clear_i();
  } else if (proto.type() == Proto::FLOAT) {
    content = proto.f();
    proto.clear_f();
  } else if (proto.type() == Proto::STRING) {
    content = proto.s();
    proto.clear_s();
  } else if (proto.type() == Proto::INTS) {
    content = Ints(proto.ints().begin(), proto.ints().end());
    proto.clear_ints();
  } else if (proto.type() == Proto::FLOATS) {
    content = Attribute::Floats(proto.floats().begin(), proto.floats().end());
    proto.clear_floats();
  } else if (proto.type() == Proto::STRINGS) {
    auto& strings = *proto.mutable_strings();
    content = Attribute::Strings(std::make_move_iterator(strings.begin()), std::make_move_iterator(strings.end()));
    proto.clear_strings();
  } else if (const Tensor* tensor = tensorOf(proto.t(), tensors)) {
    content = *tensor;
    clearData(*proto.mutable_t());
  } else if (proto.has_g()) {
    content = decodeGraph(*proto.mutable_g());
    proto.clear_g();
  } else if (proto.graphs_size() > 0) {
    Attribute::Graphs graphs;
    for (onnx::GraphProto& graph : *proto.mutable_graphs()) graphs.push_back(decodeGraph(graph));
    content = std::move(graphs);
    proto.clear_graphs();
  }
  return content;
}

struct ContentEncoder {
  Proto& proto;
  const TensorEncoder& encodeTensor;
  const GraphEncoder& encodeGraph;

  void operator()(std::monostate /*unused*/) const {}
  void operator()(const AttributeReference& reference) const { proto.set_ref_attr_name(reference.name); }
  void operator()(int64_t number) const { typed(Proto::INT).set_i(number); }
  void operator()(float number) const { typed(Proto::FLOAT).set_f(number); }
  void operator()(const std::string& text) const { typed(Proto::STRING).set_s(text); }
  void operator()(const Ints& list) const { typed(Proto::INTS).mutable_ints()->Assign(list.begin(), list.end()); }
  void operator()(const Attribute::Floats& list) const {
    typed(Proto::FLOATS).mutable_floats()->Assign(list.begin(), list.end());
  }
  void operator()(const Attribute::Strings& list) const {
    typed(Proto::STRINGS).mutable_strings()->Assign(list.begin(), list.end());
  }
  void operator()(const Tensor& tensor) const { encodeTensor(*typed(Proto::TENSOR).mutable_t(), tensor); }
  void operator()(Graph* graph) const { encodeGraph(*typed(Proto::GRAPH).mutable_g(), *graph); }
  void operator()(const Attribute::Graphs& graphs) const {
    for (Graph* graph : graphs) encodeGraph(*typed(Proto::GRAPHS).add_graphs(), *graph);
  }

  Proto& typed(Proto::AttributeType type) const {
    proto.set_type(type);
    return proto;
  }
};

}  // namespace

Attribute decodeAttribute(Proto& proto, const std::vector<Tensor>& tensors, const GraphDecoder& decodeGraph) {
  Attribute attribute{proto.name()};
  proto.clear_name();
  if (!proto.ref_attr_name().empty()) {
    attribute.content = AttributeReference{proto.ref_attr_name()};
    proto.clear_ref_attr_name();
  } else {
    attribute.content = takeContent(proto, tensors, decodeGraph);
    if (!std::holds_alternative<std::monostate>(attribute.content)) proto.clear_type();
  }
  attribute.extras = proto.SerializeAsString();
  return attribute;
}

void encodeAttribute(const Attribute& attribute, Proto& proto, const TensorEncoder& encodeTensor,
                     const GraphEncoder& encodeGraph) {
  if (!attribute.extras.empty()) std::ignore = proto.ParseFromString(attribute.extras);
  proto.set_name(attribute.name);
  std::visit(ContentEncoder{proto, encodeTensor, encodeGraph}, attribute.content);
}

std::string takeTensorExtras(onnx::TensorProto& stub) {
  clearData(stub);
  stub.clear_name();
  return stub.SerializeAsString();
}

}  // namespace onnxslim
