#pragma once

#include <cstddef>

// The inputs of com.microsoft's GroupQueryAttention that have no role in the operator table.
namespace onnxslim::attention {

/// int32: for each sequence the index of its last key, and the number of keys.
constexpr size_t kLastKeysInput = 5;
constexpr size_t kKeyCountInput = 6;
constexpr size_t kCosinesInput = 7;
constexpr size_t kSinesInput = 8;
/// Each token's row in those two tables.
constexpr size_t kTableRowsInput = 9;
constexpr size_t kSinksInput = 11;

}  // namespace onnxslim::attention
