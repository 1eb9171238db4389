#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Counts and lists within a sentence.
namespace onnxslim {

/// As in "1 node" and "2 nodes".
std::string countOf(uint64_t count, std::string_view noun);

/// The first `most` items, as in "a, b and 3 more". Safe to print.
std::string listOf(const std::vector<std::string>& items, size_t most = SIZE_MAX, std::string_view joint = ", ");

/// The same with each name in quotes, as in "'a', 'b' and 3 more".
std::string quotedListOf(std::vector<std::string> names, size_t most = SIZE_MAX);

}  // namespace onnxslim
