#include "pipeline/replacing.hpp"

#include <algorithm>

#include "io/reader.hpp"
#include "pipeline/variants.hpp"
#include "platform/pending_file.hpp"
#include "proto/metadata.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

/// A slimmer may have worked out sizes and ranks that the original leaves open.
bool isSamePort(const PortSummary& a, const PortSummary& b) {
  const auto agree = [](const PortSummary::Axis& x, const PortSummary::Axis& y) {
    return !std::holds_alternative<int64_t>(x) || !std::holds_alternative<int64_t>(y) || x == y;
  };
  return a.name == b.name && a.type == b.type &&
         (!a.shape || !b.shape || std::ranges::equal(*a.shape, *b.shape, agree));
}

bool looksSlimmedFrom(const ModelSummary& model, const ModelSummary& input) {
  return model.nodes < input.nodes && std::ranges::equal(model.inputs, input.inputs, isSamePort) &&
         std::ranges::equal(model.outputs, input.outputs, isSamePort);
}

void requireEarlierResult(const fs::path& output, const ModelSummary& input) {
  if (!holdsBytes(output) || isSamePlace(output, input.path)) return;
  const std::optional<ModelOutline> old = readOutline(output);
  if (!old) refuseToReplace(output, "it is not a model");
  if (!resultStampOf(old->skeleton) && !looksSlimmedFrom(summarize(old->skeleton), input))
    refuseToReplace(output, "it is a model, but not an earlier result");
}

/// Other tools keep a model's metadata, so what they quantize from a result has the stamp of that result.
void requireEarlierVariant(const fs::path& path, Variant variant) {
  if (!holdsBytes(path)) return;
  const std::optional<ModelOutline> old = readOutline(path);
  if (!old || resultStampOf(old->skeleton) != nameOf(variant))
    refuseToReplace(path, "it is not an earlier " + std::string(nameOf(variant)) + " variant");
}

}  // namespace

void stampAsResult(Skeleton& model, const Options& options) {
  if (const std::optional<Variant> variant = variantMadeBy(options)) {
    setResultStamp(model, nameOf(*variant));
  } else if (!resultStampOf(model)) {
    setResultStamp(model, "slim");
  }
}

bool isStampedModel(const fs::path& path) {
  const std::optional<ModelOutline> model = readOutline(path);
  return model && resultStampOf(model->skeleton);
}

void requireOnlyResultsReplaced(const ModelSummary& input, const fs::path& output, const Options& options) {
  if (options.force) return;
  requireEarlierResult(output, input);
  for (const Variant variant : options.variants) requireEarlierVariant(variantPath(output, variant), variant);
}

}  // namespace onnxslim
