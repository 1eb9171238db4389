#pragma once

#include <cstddef>
#include <vector>

namespace onnxslim {

/// Things that cost one unit unless they are all on the same side.
struct Net {
  std::vector<size_t> members;
  /// Whether it also holds something that is fixed on the chosen side, or on the other one.
  bool isTiedToChosen = false;
  bool isTiedToRest = false;
};

/// Chooses among the members so that the nets cost least. Of several such choices, it gives the smallest.
std::vector<bool> cheapestChoice(size_t memberCount, const std::vector<Net>& nets);

}  // namespace onnxslim
