#pragma once

#include <optional>
#include <string_view>

#include "ir/model.hpp"

// What libonnx knows of operators, behind an interface that needs none of its headers.
namespace onnxslim {

/// The default domain has two spellings.
inline std::string_view canonicalDomain(std::string_view domain) { return domain == "ai.onnx" ? kOnnx : domain; }

/// Nothing for a domain that libonnx does not define.
std::optional<int> newestOpset(std::string_view domain);

/// The lowest IR version that may import this version of the default domain.
int64_t irVersionFor(int opset);

/// The version of the operator that an opset holds, or 0 if it holds none or has withdrawn it.
int schemaVersion(const std::string& domain, const std::string& type, int opset);

/// Facts for the node's outputs from libonnx's inference; empty where that fails or lacks what it needs.
std::vector<Fact> inferWithLibrary(const Node& node);

/// Whether libonnx's inference, which runtimes apply when they load a model, finds that the node's inputs do not fit
/// it. It sees neither the shapes nor the values of `hiddenInputs`, which are in rising order.
bool isRejectedByLibrary(const Node& node, std::span<const size_t> hiddenInputs = {});

}  // namespace onnxslim
