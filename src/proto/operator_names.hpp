#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "proto/skeleton.hpp"

// Operator types with their domain in front, as in "ai.onnx.Relu" and "com.microsoft.Attention".
namespace onnxslim {

std::string fullOperatorName(std::string_view domain, std::string_view type);

/// How many nodes there are of each, in subgraphs and local functions too.
std::map<std::string, uint64_t> countByFullName(const Skeleton& skeleton);

/// Those of every opset of the standard, and those of other domains that rules know.
std::set<std::string> knownOperatorNames();

}  // namespace onnxslim
