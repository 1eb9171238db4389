#pragma once

#include <gmock/gmock.h>

#include <array>

#include "cost/analyze.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {

/// `graph` is the text of a model without its header.
inline CostReport costOf(const std::string& graph, const CostOptions& options = {}, int opset = 23) {
  const std::string header =
      R"(<opset_import: ["" : )" + std::to_string(opset) + R"(, "com.microsoft" : 1, "my" : 1]>)";
  return analyze(*importText(header + graph), options);
}

/// MAC, ALU, EXP/LOG, DIV, TRIG and SQRT.
using Operations = std::array<uint64_t, 6>;

inline Operations operationsOf(const std::string& graph) {
  const Cost total = costOf(graph).total;
  Operations operations{};
  size_t index = 0;
  for (const Count& count : {total.mac, total.alu, total.expLog, total.div, total.trig, total.sqrt}) {
    EXPECT_TRUE(count.isNumber() && !count.partial) << count.formula << " in " << graph;
    operations.at(index++) = count.value;
  }
  return operations;
}

}  // namespace onnxslim::test
