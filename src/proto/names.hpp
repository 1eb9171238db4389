#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "ir/graph.hpp"

namespace onnxslim {

/// Hands out names that are unique within a scope and the scopes around it.
class NameScope {
 public:
  explicit NameScope(const NameScope* outer = nullptr) : outer_(outer) {}

  void reserve(const std::string& name) { taken_.insert(name); }
  /// `wish`, or `wish` with a number after it.
  std::string claim(const std::string& wish);

 private:
  bool isTaken(const std::string& name) const;

  const NameScope* outer_;
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, size_t> lastNumbers_;
};

/// Names symbolic dims. Different dims get different names, since runtimes share buffers between equal names.
class DimNames {
 public:
  /// The names that the main graph's ports declare go to the dims that they stand for.
  explicit DimNames(Graph& main);

  const std::string& nameOf(const Dim& dim);

 private:
  NameScope scope_;
  std::unordered_map<Dim, std::string, DimHash> names_;
};

}  // namespace onnxslim
