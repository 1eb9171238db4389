#pragma once

#include "onnxslim/report.hpp"

namespace onnxslim {

/// The files of one run, with their bytes, loss and latency. The first cell of each row is a name, as it stands.
struct LossRows {
  std::vector<std::string> titles;
  std::vector<std::vector<std::string>> rows;
  /// How the figures were measured. Safe to print.
  std::vector<std::string> sentences;
};

/// It has no rows if the run measured no loss and has no variants.
LossRows lossRowsOf(const Report& run);

}  // namespace onnxslim
