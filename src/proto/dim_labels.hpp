#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "ir/graph.hpp"

namespace onnxslim {

/// The names that value_info gives to dynamic dims. Dims get one name only if they are proven equal.
///
/// Ports may give one name to sizes that differ. A runtime hands such a name on to every value that keeps the axis, and
/// then reuses a buffer that is too small. Only another name stops that, so these dims get made-up ones.
class DimLabels {
 public:
  explicit DimLabels(Graph& root);

  /// Empty for a dim that needs no name.
  std::string of(const Dim& dim);
  /// A name that nothing else has, in the form that ONNX's own inference uses and other tools know to ignore.
  std::string madeUp();

 private:
  void notePorts(const std::vector<Port>& ports, const Values& values, bool mayLabel);

  std::unordered_map<Dim, std::string, DimHash> labels_;
  /// Each name of the ports, and the first dim that has it.
  std::unordered_map<std::string, Dim> firstHolders_;
  /// The dims that share a name with a dim which may differ.
  std::unordered_set<Dim, DimHash> contested_;
  int madeUpCount_ = 0;
};

}  // namespace onnxslim
