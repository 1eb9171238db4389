#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "support/text.hpp"
#include "transforms/precision/hazards.hpp"

namespace onnxslim::precision {
namespace {

using Subject = Ranges::Subject;

bool isTiny(double peak) { return peak > 0 && peak < smallestNormal(DataType::Float16); }

double peakOfInput(const Node& node, size_t index, const Ranges& ranges) {
  return node.input(index) != nullptr ? ranges.of(*node.input(index)).value_or(0) : 0;
}

/// A bound on the scores of a fused attention, or 0 if it was not measured.
double largestScore(const Node& node, const Ranges& ranges) {
  const auto queries = ranges.find({Subject::Queries, node.id});
  const auto keys = ranges.find({Subject::Keys, node.id});
  if (!queries || !keys) return 0;
  const double root = std::sqrt(static_cast<double>(headSizeOf(node).value_or(1)));
  const double bias =
      node.op == Op::MsMultiHeadAttention ? root * peakOfInput(node, *inputWith(node.op, Role::Bias), ranges) : 0;
  const double scale = node.floatAttribute("scale", 0);
  return (*queries + bias) * (*keys + bias) * (scale != 0 ? std::abs(scale) : 1 / root);
}

/// A bound on the sum that one of ONNX Runtime's fused norms forms, or 0 for another node.
double largestSum(const Node& node, const Ranges& ranges) {
  const auto sumOf = [&](size_t a, size_t b, size_t c) {
    return peakOfInput(node, a, ranges) + peakOfInput(node, b, ranges) + peakOfInput(node, c, ranges);
  };
  if (node.op == Op::MsSkipLayerNormalization) return sumOf(0, 1, 4);
  if (node.op == Op::MsSkipSimplifiedLayerNormalization) return sumOf(0, 1, 3);
  return node.op == Op::MsEmbedLayerNormalization ? sumOf(2, 3, 4) : 0;
}

/// What a fused operator holds between its inputs and its outputs.
void keepByInnerValues(Site& site, const Ranges& ranges) {
  const Node& node = *site.node;
  if (const double peak = ranges.find({Subject::Projection, node.id}).value_or(0); peak > kLargestSafe) {
    site.keep("its projection reaches " + roughly(peak));
  }
  if (const double score = largestScore(node, ranges); score > kLargestSafe) {
    site.keep("its scores may reach " + roughly(score));
  }
  // Unlike the standard norms, these promise no fp32 for their statistics.
  if (const double sum = largestSum(node, ranges); sum * sum > kLargestHalf) {
    site.keep("it squares a sum that may reach " + roughly(sum));
  }
}

void keepByWeights(Site& site, const Ranges& ranges) {
  for (const Use& read : site.reads) {
    const Value* weight = read.node->input(read.index);
    if (weight == nullptr || !weight->constant) continue;
    const double peak = ranges.of(*weight).value_or(0);
    const bool isBias = read.index >= 2 || read.node->op == Op::Add || read.node->op == Op::MsBiasGelu;
    if (isTiny(peak) && !isBias) site.keep("its weight " + quote(weight->name) + " stays below " + roughly(peak));
  }
  for (const Port* port : site.ports) {
    const double peak = port->fallback && port->fallback->type() == DataType::Float ? peakOf(*port->fallback) : 0;
    if (peak > kLargestHalf || isTiny(peak)) site.keep("its default holds " + roughly(peak));
  }
}

/// A shrunken fill would not swamp large scores.
bool meetsLargeScores(const HugeFlow& mask, const Sites& sites, const Ranges& ranges) {
  const std::unordered_set<const Value*> carriers(mask.carriers.begin(), mask.carriers.end());
  const auto isLarge = [&](const Use& read) {
    const Value* value = read.node->input(read.index);
    return value != nullptr && !value->constant && !carriers.contains(value) && ranges.of(*value) > kLargestSafe;
  };
  return std::ranges::any_of(mask.sites, [&](size_t index) {
    const Site& site = sites.all()[index];
    return largestScore(*site.node, ranges) > kLargestSafe || std::ranges::any_of(site.reads, isLarge);
  });
}

/// A fill that lifts the wanted scores, and does not sink the others, would round them away.
bool liftsScores(const HugeFlow& mask, const Sites& sites, const Ranges& ranges) {
  return std::ranges::any_of(mask.sites, [&](size_t index) {
    return ranges.find({Subject::PositiveScores, sites.all()[index].node->id}) > kLargestSafe;
  });
}

void keepHugeFlow(const HugeFlow& flow, Sites& sites, const Ranges& ranges) {
  for (const Use& source : flow.sources) {
    const Value& weight = *source.node->input(source.index);
    const double peak = ranges.of(weight).value_or(0);
    if (peak <= kLargestHalf) continue;
    Site& site = sites.all()[sites.ofRead(source)];
    site.keep("its weight " + quote(weight.name) + " holds " + roughly(peak));
    for (const Value* result : site.results) {
      if (!ranges.of(*result)) keepValue(sites, *result, "comes from a weight of " + roughly(peak));
    }
  }
  for (const Value* carrier : flow.carriers) {
    // The calibration's inputs may never have selected the constant.
    if (flow.peak > kLargestHalf || !ranges.of(*carrier)) {
      keepValue(sites, *carrier, "may hold a constant of " + roughly(flow.peak));
    }
  }
}

}  // namespace

void keepValue(Sites& sites, const Value& value, const std::string& trait) {
  if (Site* source = sites.find(sites.ofResult(value))) {
    source->keep((source->kind == Site::Kind::ModelPort ? "it " : "its result ") + trait);
  }
  for (const Use& use : value.uses()) {
    Site* reader = sites.find(sites.ofRead(use));
    if (reader == nullptr) continue;
    reader->keep((reader->kind == Site::Kind::ModelPort ? "it " : "its input " + quote(value.name) + " ") + trait);
  }
}

std::vector<HugeFlow> keepByRange(Sites& sites, const Ranges& ranges) {
  std::vector<HugeFlow> masks;
  std::unordered_set<const Value*> masked;
  for (HugeFlow& flow : findHugeFlows(sites, ranges)) {
    if (flow.isMask && !meetsLargeScores(flow, sites, ranges) && !liftsScores(flow, sites, ranges)) {
      masked.insert(flow.carriers.begin(), flow.carriers.end());
      masks.push_back(std::move(flow));
    } else {
      keepHugeFlow(flow, sites, ranges);
    }
  }
  for (const Value* value : sites.values()) {
    const double peak = masked.contains(value) ? 0 : ranges.of(*value).value_or(0);
    if (peak > kLargestSafe) keepValue(sites, *value, "reaches " + roughly(peak));
    if (isTiny(peak)) keepValue(sites, *value, "stays below " + roughly(peak));
  }
  for (Site& site : sites.all()) {
    keepByWeights(site, ranges);
    if (site.kind == Site::Kind::Operator) keepByInnerValues(site, ranges);
  }
  return masks;
}

}  // namespace onnxslim::precision
