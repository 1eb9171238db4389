#include "pipeline/kept_names.hpp"

#include <algorithm>

#include "io/reader.hpp"
#include "proto/import.hpp"
#include "support/error_context.hpp"
#include "transforms/precision/named_nodes.hpp"

namespace onnxslim {
namespace {

bool keepsOnlyOperatorTypes(const Options& options) {
  return std::ranges::all_of(options.precision.keepFp32, isOperatorType) &&
         std::ranges::all_of(options.quantize.keepFloat, isOperatorType);
}

std::set<std::string> namesOfNodesIn(const std::filesystem::path& model) {
  try {
    Skeleton skeleton = readModel(model).skeleton;
    if (!whyOpaque(skeleton).empty()) return {};
    return namesOfNodes(*importModel(std::move(skeleton), false).model);
  } catch (const Error&) {
    return {};  // its own run says why
  }
}

}  // namespace

void requireKeptNames(const Options& options, const std::filesystem::path& folder,
                      const std::vector<std::filesystem::path>& models) {
  if (keepsOnlyOperatorTypes(options)) return;
  std::set<std::string> known;
  for (const std::filesystem::path& model : models) known.merge(namesOfNodesIn(folder / model));
  withContext(cannot("slim the models below", folder), [&] {
    for (const std::string& name : options.precision.keepFp32) requireSpelledRight("--keep-fp32", name, known);
    for (const std::string& name : options.quantize.keepFloat) requireSpelledRight("--keep-float", name, known);
  });
}

void narrowKeptNames(Options& options, const std::filesystem::path& model) {
  if (keepsOnlyOperatorTypes(options)) return;
  const std::set<std::string> known = namesOfNodesIn(model);
  const auto isForOthers = [&](const std::string& name) { return !matchesAny(name, known) && !isOperatorType(name); };
  std::erase_if(options.precision.keepFp32, isForOthers);
  std::erase_if(options.quantize.keepFloat, isForOthers);
}

}  // namespace onnxslim
