#include "pipeline/inspect.hpp"

#include <algorithm>
#include <fstream>

#include "cost/analyze.hpp"
#include "infer/inference.hpp"
#include "infer/prover.hpp"
#include "io/reader.hpp"
#include "onnxslim/gates.hpp"
#include "proto/import.hpp"
#include "proto/largest_tensors.hpp"
#include "proto/operator_names.hpp"
#include "report/baseline.hpp"
#include "support/error_context.hpp"
#include "support/failure.hpp"
#include "support/nearest_names.hpp"
#include "support/text.hpp"
#include "target/oldest_runtime.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

std::unique_ptr<Model> importCopy(const Skeleton& skeleton) {
  if (const std::string why = whyOpaque(skeleton); !why.empty()) throw Error(why);
  return importModel(deepCopy(skeleton), false).model;
}

PortSummary describeValue(const Value& value) {
  PortSummary port{value.name, value.type() != DataType::Undefined ? std::string(nameOf(value.type())) : ""};
  if (value.shape() == nullptr) return port;
  port.shape.emplace();
  for (const Dim& dim : Prover(*value.graph).resolve(*value.shape())) {
    const Atom* atom = dim.asAtom();
    if (const auto size = dim.constant()) {
      port.shape->emplace_back(*size);
    } else {
      port.shape->emplace_back(atom != nullptr ? atom->name : "");
    }
  }
  return port;
}

/// A misspelt name would leave a formula, or a size that was not meant.
void requireNamesUsed(Outcome& outcome) {
  if (outcome.inspected.empty() || !outcome.inspected.front().cost || !outcome.failures.empty()) return;
  std::vector<std::string> unused = outcome.inspected.front().cost->unusedNames;
  std::vector<std::string> known;
  for (const ModelSummary& model : outcome.inspected) {
    std::erase_if(unused, [&](const auto& name) { return std::ranges::count(model.cost->unusedNames, name) == 0; });
    known.insert(known.end(), model.cost->freeDims.begin(), model.cost->freeDims.end());
    for (const PortSummary& input : model.inputs) known.push_back(input.name);
  }
  const bool isAlone = outcome.inspected.size() == 1;
  const fs::path path = isAlone ? outcome.inspected.front().path : fs::path();
  for (const std::string& name : unused) {
    const std::string subject = isAlone ? quote(path.string()) + " has no" : "no model has an";
    outcome.failures.push_back(
        {Failure::Kind::Input, path, subject + " input or dim named " + quote(name) + didYouMean(name, known)});
  }
}

}  // namespace

ModelSummary describeModel(const Skeleton& skeleton, const fs::path& path, const std::optional<CostOptions>& cost) {
  constexpr size_t kTensorsListed = 10;
  ModelSummary summary = summarize(skeleton);
  summary.oldestOnnxRuntime = oldestOnnxRuntime(skeleton, summary);
  summary.path = path;
  summary.name = path.filename().string();
  summary.opsWithDomains = countByFullName(skeleton);
  summary.largestTensors = largestTensors(skeleton, kTensorsListed);
  if (cost) summary.cost = withContext(cannot("analyze", path), [&] { return analyze(*importCopy(skeleton), *cost); });
  return summary;
}

ModelSummary inspect(const fs::path& model, const std::optional<CostOptions>& cost) {
  const LoadedModel loaded = readModel(model);
  ModelSummary summary = describeModel(loaded.skeleton, model, cost);
  summary.bytes = loaded.files.bytes();
  return summary;
}

Outcome inspectAll(const std::vector<fs::path>& paths, const std::optional<CostOptions>& cost) {
  Outcome outcome;
  const auto attempt = [&](const fs::path& path, const auto& work) {
    try {
      work();
    } catch (const std::exception& fault) {
      outcome.failures.push_back(failureOf(fault, "inspect", path));
    }
  };
  for (const fs::path& path : paths) {
    std::error_code error;
    const bool isFolder = fs::is_directory(path, error);
    std::vector<fs::path> models;
    attempt(path, [&] { models = isFolder ? findModels(path) : std::vector{path}; });
    for (const fs::path& model : models) {
      attempt(model, [&] {
        outcome.inspected.push_back(inspect(model, cost));
        if (isFolder) outcome.inspected.back().name = model.lexically_relative(path).generic_string();
      });
    }
  }
  requireNamesUsed(outcome);
  return outcome;
}

std::vector<NodeSummary> listNodes(const fs::path& model) {
  const LoadedModel loaded = readModel(model);
  std::vector<NodeSummary> nodes;
  withContext(cannot("list the nodes of", model), [&] {
    const auto imported = importCopy(loaded.skeleton);
    completeFacts(*imported);
    forEachGraph(*imported->graph, [&](Graph& graph) {
      for (const Node* node : graph.sort()) {
        NodeSummary& summary = nodes.emplace_back(node->name, node->type);
        for (const Value* output : node->outputs) {
          if (output != nullptr) summary.outputs.push_back(describeValue(*output));
        }
        if (summary.name.empty() && !summary.outputs.empty()) summary.name = summary.outputs.front().name;
      }
    });
  });
  return nodes;
}

std::vector<ModelSummary> readBaseline(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throwErrno(cannot("read the baseline", path));
    std::string text(256, '\0');
    text.resize(static_cast<size_t>(file.read(text.data(), std::ssize(text)).gcount()));
    if (startsLikeJson(text) || path.extension() == ".json") {
      text.append(std::istreambuf_iterator(file), {});
      return withContext(cannot("read the baseline", path), [&] { return parseBaseline(text); });
    }
  }
  Outcome outcome = inspectAll({path});
  if (!outcome.failures.empty()) throw Error("the baseline is unusable: " + outcome.failures.front().message);
  return std::move(outcome.inspected);
}

}  // namespace onnxslim
