#include "transforms/precision/precision.hpp"

#include <algorithm>
#include <array>

#include "support/text.hpp"
#include "transforms/precision/hazards.hpp"
#include "transforms/precision/regions.hpp"
#include "transforms/precision/retype.hpp"

namespace onnxslim::precision {
namespace {

bool isExemptPort(const Site& site, const Exemptions& exemptions) {
  return site.kind == Site::Kind::ModelPort && (exemptions.allPorts || exemptions.ports.contains(site.ports[0]->name));
}

Sites findSites(Model& model, DataType from, DataType to, const Exemptions& exemptions) {
  Sites sites(model, from, to);
  for (Site& site : sites.all()) {
    if (isExemptPort(site, exemptions)) site.keep("it is exempt");
    if (model.opset() < 6) site.keep("the opset is older than 6");  // where Cast names its type in another way
    const auto found = site.node != nullptr ? exemptions.nodes.find(site.node->id) : exemptions.nodes.end();
    if (found != exemptions.nodes.end()) site.keep(found->second);
  }
  return sites;
}

/// Ports, products and whatever reads a table are what the conversion is for, so they are worth any Cast.
bool gainsFromHalf(const Site& site) {
  if (site.kind != Site::Kind::Operator) return site.kind == Site::Kind::ModelPort;
  const auto readsTable = [](const Use& read) {
    const std::optional<Tensor>& weight = read.node->input(read.index)->constant;
    constexpr int64_t kLongestRow = 16384;
    return weight && !Model::isShareable(*weight) && (weight->rank() > 1 || weight->count() > kLongestRow);
  };
  const Node& node = *site.node;
  return hasAnyTrait(node.op, kMultiplies | kConvolves | kRecurs | kAttends) || node.op == Op::Einsum ||
         std::ranges::any_of(site.reads, readsTable);
}

bool everySite(const Site& /*site*/) { return true; }

Outcome describe(const Sites& sites, const std::vector<bool>& changes, const Exemptions& exemptions) {
  Outcome outcome;
  for (size_t i = 0; i < changes.size(); ++i) {
    const Site& site = sites.all()[i];
    const std::string reason = !site.obstacle.empty() ? site.obstacle : "its neighbors stay, and that saves Casts";
    if (changes[i]) {
      outcome.changedAnything = true;
      if (site.node != nullptr) outcome.converted.push_back(site.node->id);
      if (site.kind == Site::Kind::Operator) ++outcome.convertedOperators;
      continue;
    }
    if (site.kind == Site::Kind::Operator) outcome.keptNodes.push_back({site.node->label(), reason});
    if (site.kind == Site::Kind::ModelPort && !isExemptPort(site, exemptions)) {
      outcome.keptPorts.push_back({quote(site.ports[0]->name), reason});
    }
  }
  const auto repeats = std::ranges::unique(outcome.converted);
  outcome.converted.erase(repeats.begin(), repeats.end());
  return outcome;
}

/// Exporters often repeat a Cast, so this looks through those that change nothing.
bool isOnlyCastAway(const Value& value) {
  for (std::vector<const Value*> pending{&value}; !pending.empty();) {
    const Value& same = *pending.back();
    pending.pop_back();
    for (const Use& use : same.uses()) {
      if (use.node->op != Op::Cast) return false;
      if (use.node->output()->type() == value.type()) pending.push_back(use.node->output());
    }
  }
  return true;
}

void keepPurposefulCast(Site& site, Sites& sites, const Exemptions& exemptions) {
  if (site.kind != Site::Kind::Operator || site.node->op != Op::Cast || site.results.empty()) return;
  const Value& result = *site.results[0];
  if (!holdsAllValues(sites.from(), site.node->input(0)->type()) && isOnlyCastAway(result)) {
    site.keep("it is there to round");
  }
  const auto isKeptOutput = [&](const Use& use) {
    const Site* reader = sites.find(sites.ofRead(use));
    return reader != nullptr && isExemptPort(*reader, exemptions);
  };
  if (std::ranges::all_of(result.uses(), isKeptOutput)) site.keep("it gives an output its type");
}

Outcome toHalf(Model& model, const Ranges& ranges, const Exemptions& exemptions, const Profile& target) {
  Sites sites = findSites(model, DataType::Float, DataType::Float16, exemptions);
  keepByRule(model, sites, ranges, target);
  const std::vector<HugeFlow> masks = keepByRange(sites, ranges);
  keepFeedForwardOutliers(sites, ranges);
  const std::vector<bool> changes = chooseRegions(sites, exemptions.areAll ? everySite : gainsFromHalf);
  Outcome outcome = describe(sites, changes, exemptions);
  for (const HugeFlow& mask : masks) {
    if (std::ranges::any_of(mask.sites, [&](size_t site) { return changes[site]; })) shrinkFills(model, sites, mask);
  }
  for (size_t i = 0; i < changes.size(); ++i) {
    const Site& site = sites.all()[i];
    if (!changes[i] || site.kind != Site::Kind::Operator) continue;
    shrinkBounds(model, site);
    const Value* result = site.results.empty() ? nullptr : site.results[0];
    if (result != nullptr && result->fact.isTensor() && !result->uses().empty() && !ranges.of(*result)) {
      ++outcome.unmeasured;
    }
  }
  outcome.casts = retype(model, sites, changes);
  return outcome;
}

Outcome toSingle(Model& model, const Exemptions& exemptions, DataType from) {
  Sites sites = findSites(model, from, DataType::Float, exemptions);
  for (Site& site : sites.all()) keepPurposefulCast(site, sites, exemptions);
  const std::vector<bool> changes = chooseRegions(sites, everySite);
  Outcome outcome = describe(sites, changes, exemptions);
  outcome.casts = retype(model, sites, changes);
  return outcome;
}

/// Each call of a function may need other types.
const Needs kTypesOfEachCall{.facts = true, .inlining = forAnyCall};

}  // namespace

Exemptions exemptPorts(const PrecisionOptions& options, const Edits& edits) {
  Exemptions exemptions{.allPorts = options.keepIoTypes};
  for (const auto* endpoints : {&edits.inputs, &edits.outputs}) {
    for (const Endpoint& endpoint : *endpoints) {
      if (!endpoint.type.empty()) exemptions.ports.insert(endpoint.name);
    }
  }
  return exemptions;
}

Transform convertToHalf(const Ranges& ranges, const Exemptions& exemptions, const Profile& target, Outcome& outcome) {
  return {"convert-to-fp16",
          [&](Model& model) {
            outcome = toHalf(model, ranges, exemptions, target);
            return TransformResult{};
          },
          kTypesOfEachCall, true};
}

Transform convertToSingle(const Exemptions& exemptions, Outcome& outcome, DataType from) {
  return {"convert-to-fp32",
          [&, from](Model& model) {
            outcome = toSingle(model, exemptions, from);
            return TransformResult{};
          },
          kTypesOfEachCall, true};
}

Transform emulateHalf() {
  return {"emulate-fp16",
          [](Model& model) {
            const Sites sites = findSites(model, DataType::Float16, DataType::Float, {.allPorts = true});
            retype(model, sites, chooseRegions(sites, everySite), true);
            return TransformResult{};
          },
          {.facts = true},
          true};
}

}  // namespace onnxslim::precision
