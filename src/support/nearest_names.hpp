#pragma once

#include <span>
#include <string>
#include <string_view>

namespace onnxslim {

/// The end of a message, as in "; did you mean 'a' or 'b'?". Empty if there are no candidates.
std::string didYouMean(std::string_view wrong, std::span<const std::string> candidates);

}  // namespace onnxslim
