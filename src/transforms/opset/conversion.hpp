#pragma once

#include "ir/build.hpp"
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
class Conversion final : public NodeBuilder {
 public:
  Conversion(Model& model, const CallSites& calls, Node& original, int target);

  Node& node() const { return *draft_; }
  const Node& original() const { return *original_; }
  /// The opset that it goes to. Helpers are written for that one.
  int opset() const override { return target_; }
  const std::vector<Node*>& helpers() const { return helpers_; }

  Fact fact(size_t input) const;
  std::optional<Tensor> constantInput(size_t input) const;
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
  Value* constant(const Tensor& tensor, const std::string& name = {}) override;
  /// A float32 value in the type of the node's first input.
  Value* inInputType(Value* value);
  /// Gives the node a new first result, and its readers what `finish` makes of that one.
  void append(const std::function<Value*(Value* result)>& finish);

  void commit();

 protected:
  void admit(Node& helper, const Node* original) override;

 private:
  const Attribute* resolve(std::string_view name) const;
  Value* passOn(const Attribute& reference);

  const CallSites* calls_;
  Node* original_;
  Node* draft_;
  std::vector<Node*> helpers_;
  int target_;
};

}  // namespace onnxslim
