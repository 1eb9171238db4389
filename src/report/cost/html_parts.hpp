#pragma once

#include <span>

#include "report/cost/columns.hpp"

// The pieces of the page. Each takes one model, or two: before and after.
namespace onnxslim::cost {

using Models = std::span<const AnalyzedModel>;

/// Safe between tags and in a quoted attribute.
std::string escapeHtml(std::string_view text);
/// An operator's name without its domain.
inline std::string shortType(const std::string& op) { return op.substr(op.rfind('.') + 1); }
/// The style class of a model's bars and lines.
inline const char* sideOf(Models models, size_t index) { return index + 1 < models.size() ? "before" : "after"; }

/// Empty where the figures are formulas.
std::string operatorCharts(Models models);
std::string trafficChart(Models models);

extern const std::string_view kPageStyle;
extern const std::string_view kPageScript;

}  // namespace onnxslim::cost
