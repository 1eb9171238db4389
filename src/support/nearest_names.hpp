#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnxslim {

/// The candidates that are most like `wrong`, best first: at most `most`, and none that is much worse than the best.
std::vector<std::string> nearestNames(std::string_view wrong, std::span<const std::string> candidates, size_t most = 3);

/// The end of a message, as in "; did you mean 'a' or 'b'?". Empty if there are no candidates.
std::string didYouMean(std::string_view wrong, std::span<const std::string> candidates);

}  // namespace onnxslim
