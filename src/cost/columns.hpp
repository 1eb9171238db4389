#pragma once

#include <array>

#include "onnxslim/cost.hpp"

namespace onnxslim::cost {

/// One of the figures that are counted for each node.
struct Column {
  const char* key;
  const char* title;
  Count Cost::* count;
  bool isBytes = false;
};

constexpr size_t kComputeColumns = 6;
constexpr std::array kColumns{
    Column{"mac", "MAC", &Cost::mac},
    Column{"alu", "ALU", &Cost::alu},
    Column{"exp_log", "EXP/LOG", &Cost::expLog},
    Column{"div", "DIV", &Cost::div},
    Column{"trig", "TRIG", &Cost::trig},
    Column{"sqrt", "SQRT", &Cost::sqrt},
    Column{"weight_bytes", "Weights", &Cost::weightBytes, true},
    Column{"input_bytes", "Reads", &Cost::inputBytes, true},
    Column{"output_bytes", "Writes", &Cost::outputBytes, true},
};

}  // namespace onnxslim::cost
