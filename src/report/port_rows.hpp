#pragma once

#include "onnxslim/report.hpp"

namespace onnxslim {

/// Folds ports that differ only in a counter into one, named as in "past.{0..23}.key". Names are not yet escaped.
std::vector<PortSummary> foldRuns(const std::vector<PortSummary>& ports);

/// As in "float32[batch, 3]".
std::string describePort(const PortSummary& port);
std::string describeTensor(const TensorSummary& tensor);

/// The inputs and outputs, as a table for a terminal.
std::string formatPorts(const ModelSummary& model, bool color);

}  // namespace onnxslim
