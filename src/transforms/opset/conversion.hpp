#pragma once

#include "onnxslim/error.hpp"
#include "transforms/opset/call_sites.hpp"

namespace onnxslim {

/// Why a node cannot be carried over to another opset, or written with other operators.
class Unconvertible : public Error {
 public:
  using Error::Error;
};

/// One node on its way to another opset. Adapters edit a draft of it and add helper nodes around that; the model is
/// untouched until `commit`. Whatever cannot be done throws Unconvertible.
class Conversion {
 public:
  Conversion(Model& model, const CallSites& calls, Node& original, int target);

  Node& node() const { return *draft_; }
  const Node& original() const { return *original_; }
  int target() const { return target_; }
  /// Each has the `version` that it was written for.
  const std::vector<Node*>& helpers() const { return helpers_; }

  Fact fact(size_t input) const;
  std::optional<Tensor> constant(size_t input) const;
  bool isProvenPositive(const Dim& dim) const;

  /// Null if it is absent. A reference to the caller's attribute must have one value over all calls.
  template <typename T>
  const T* find(std::string_view name) const {
    const Attribute* found = resolve(name);
    return found != nullptr ? std::get_if<T>(&found->content) : nullptr;
  }
  template <typename T>
  T get(std::string_view name, const T& fallback) const {
    const T* found = find<T>(name);
    return found != nullptr ? *found : fallback;
  }
  void set(std::string name, Attribute::Content content);
  void drop(std::string_view name);
  /// Removes an attribute of numbers and gives it as a tensor; null if it is absent or empty.
  Value* take(std::string_view name);

  void setInput(size_t index, Value* value);
  Value* add(const Tensor& constant);
  /// A float32 value in the type of the node's first input.
  Value* inInputType(Value* value);
  /// Adds a node as the opset `opset` spells it. Its result has its first input's type, unless `type` says otherwise.
  Value* add(Op op, int opset, Values inputs, Attributes attributes = {}, DataType type = DataType::Undefined);
  /// The same, but the new node reads the node's result before `inputs`, and takes over its readers.
  void append(Op op, int opset, Values inputs, Attributes attributes = {});

  void commit();

 private:
  const Attribute* resolve(std::string_view name) const;
  Value* passOn(const Attribute& reference);

  Model* model_;
  const CallSites* calls_;
  Node* original_;
  Node* draft_;
  std::vector<Node*> helpers_;
  int target_;
};

}  // namespace onnxslim
