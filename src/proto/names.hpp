#pragma once

#include <memory_resource>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "ir/graph.hpp"

namespace onnxslim {

/// Hands out names that are unique within a scope and the scopes around it.
class NameScope {
 public:
  explicit NameScope(const NameScope* outer = nullptr) : outer_(outer) {}

  void reserve(std::string_view name);
  void expect(size_t count) { taken_.reserve(count); }
  /// `wish`, or `wish` with a number after it.
  std::string claim(const std::string& wish);

 private:
  bool isTaken(std::string_view name) const;

  const NameScope* outer_;
  /// Keeps the names in one place, so that they stay in the processor's cache on a long graph.
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_set<std::string_view> taken_{&memory_};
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
