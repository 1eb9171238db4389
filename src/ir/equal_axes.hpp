#pragma once

#include <compare>
#include <cstddef>
#include <map>
#include <vector>

namespace onnxslim {

struct InputAxis {
  size_t input = 0;
  size_t axis = 0;

  auto operator<=>(const InputAxis&) const = default;
};

/// Axes of a model's inputs, in groups that are taken to have one size.
class EqualAxes {
 public:
  /// False if they were in one group already.
  bool join(InputAxis a, InputAxis b);
  void join(const EqualAxes& others);
  std::vector<std::vector<InputAxis>> groups() const;
  bool empty() const { return earlier_.empty(); }

 private:
  InputAxis firstOf(InputAxis axis) const;

  std::map<InputAxis, InputAxis> earlier_;
};

}  // namespace onnxslim
