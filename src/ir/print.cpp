#include "ir/print.hpp"

#include <sstream>

#include "support/text.hpp"

namespace onnxslim {
namespace {

constexpr int64_t kMostPrintedItems = 8;

template <typename Items, typename Print>
std::string joinedBy(const Items& items, Print print) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + print(item);
  return text;
}

std::string printItem(int64_t number) { return std::to_string(number); }
std::string printItem(double number) { return (std::ostringstream() << number).str(); }
std::string printItem(const std::string& text) { return quote(text); }

template <typename Item>
std::string printItem(const std::vector<Item>& items) {
  if (std::ssize(items) > kMostPrintedItems) return "[" + std::to_string(items.size()) + " items]";
  return "[" + joinedBy(items, [](const Item& item) { return printItem(item); }) + "]";
}

bool isPrintedWhole(const Tensor& tensor) {
  return tensor.isNumeric() && tensor.rank() <= 1 && tensor.count() <= kMostPrintedItems;
}

std::string printItem(const Tensor& tensor) {
  if (!isPrintedWhole(tensor)) return printFact(Fact::of(tensor));
  if (tensor.type() == DataType::Int64)
    return tensor.rank() == 0 ? printItem(tensor.integers()[0]) : printItem(tensor.integers());
  return tensor.rank() == 0 ? printItem(tensor.numbers()[0]) : printItem(tensor.numbers());
}

std::string printAttribute(const Attribute& attribute) {
  const auto print = []<typename Content>(const Content& content) -> std::string {
    constexpr bool kIsPlain = std::is_arithmetic_v<Content> || std::is_same_v<Content, std::string> ||
                              std::is_same_v<Content, Tensor> || std::is_same_v<Content, Ints> ||
                              std::is_same_v<Content, std::vector<float>>;
    if constexpr (kIsPlain) return printItem(content);
    return "...";
  };
  return printable(attribute.name) + " = " + std::visit(print, attribute.content);
}

std::string printDefinition(const Value* value) {
  return value != nullptr ? printValue(value) + ": " + printFact(value->fact) : printValue(value);
}

void appendGraph(Graph& graph, const std::string& title, const std::string& indent, std::string& text) {
  text += indent + title + "(" + joinedBy(graph.inputs, printDefinition) + ")\n";
  for (const Node* node : graph.sort()) {
    text += indent + "  " + printNode(*node) + "\n";
    for (const Attribute& attribute : node->attributes) {
      if (Graph* nested = node->subgraph(attribute.name))
        appendGraph(*nested, printable(attribute.name), indent + "    ", text);
    }
  }
  text += indent + "  return " + joinedBy(graph.outputs(), printValue) + "\n";
}

}  // namespace

std::string printFact(const Fact& fact) {
  if (fact.kind == Fact::Kind::Unknown || fact.kind == Fact::Kind::Other) return "?";
  std::string text(nameOf(fact.type));
  if (fact.shape) text += "[" + joinedBy(*fact.shape, [](const Dim& dim) { return printable(dim.toString()); }) + "]";
  return fact.isTensor() ? text : "sequence<" + text + ">";
}

std::string printValue(const Value* value) {
  if (value == nullptr) return "_";
  if (value->constant && isPrintedWhole(*value->constant)) return printItem(*value->constant);
  return printable(value->name) + "%" + std::to_string(value->id);
}

std::string printNode(const Node& node) {
  const std::string type = printable(node.domain.empty() ? node.type : node.domain + "." + node.type);
  const std::string attributes = node.attributes.empty() ? "" : "<" + joinedBy(node.attributes, printAttribute) + ">";
  return joinedBy(node.outputs, printDefinition) + " = " + type + attributes + "(" +
         joinedBy(node.inputs(), printValue) + ")";
}

std::string printGraph(Graph& graph) {
  std::string text;
  appendGraph(graph, "graph", "", text);
  return text;
}

}  // namespace onnxslim
