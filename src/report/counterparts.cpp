#include "report/counterparts.hpp"

#include <algorithm>

#include "report/baseline.hpp"

namespace onnxslim {

namespace fs = std::filesystem;

Counterparts::Counterparts(const std::vector<ModelSummary>& baseline) : baseline_(baseline) {
  for (const ModelSummary& base : baseline) {
    if (!base.path.empty()) byPath_.emplace(base.path.lexically_normal(), &base);
    const auto [entry, isFirst] = byName_.emplace(asReported(base.name), &base);
    if (!isFirst) entry->second = nullptr;
  }
  if (std::ranges::count(baseline, false, &ModelSummary::isVariant) == 1)
    onlyModel_ = &*std::ranges::find(baseline, false, &ModelSummary::isVariant);
}

const ModelSummary* Counterparts::match(const ModelSummary& model, const fs::path& source) {
  sources_.insert(source.lexically_normal());
  const ModelSummary* base = onlyModel_;
  if (const auto atPath = byPath_.find(model.path.lexically_normal()); atPath != byPath_.end()) {
    base = atPath->second;
    const std::string& path = model.path.string();
    if (path.ends_with(model.name)) roots_.insert(path.substr(0, path.size() - model.name.size()));
  } else if (const auto named = byName_.find(asReported(model.name)); named != byName_.end()) {
    base = named->second;
  }
  matched_.insert(base);
  return base;
}

const ModelSummary* Counterparts::matchVariant(const ModelSummary& variant, const ModelSummary& result,
                                               const ModelSummary* counterpart) {
  if (counterpart == nullptr) return nullptr;
  const std::string ending =
      fs::path(variant.name).filename().string().substr(fs::path(result.name).stem().string().size());
  const auto atPath = byPath_.find((fs::path(counterpart->path).replace_extension() += ending).lexically_normal());
  const auto named =
      byName_.find(asReported(fs::path(counterpart->name).replace_extension().generic_string() + ending));
  const ModelSummary* base =
      atPath != byPath_.end() ? atPath->second : (named != byName_.end() ? named->second : nullptr);
  matched_.insert(base);
  return base;
}

std::vector<const ModelSummary*> Counterparts::vanishedFrom(const std::vector<fs::path>& folders) const {
  std::vector<const ModelSummary*> vanished;
  for (const ModelSummary& base : baseline_) {
    // A model that exists but could not be read has not vanished. It gets an error of its own.
    const auto holdsUnjudged = [&](const fs::path& folder) {
      std::error_code error;
      const fs::path file = (folder / base.name).lexically_normal();
      return !sources_.contains(file) && fs::exists(file, error);
    };
    if (!matched_.contains(&base) && !liesElsewhere(base, folders) && std::ranges::none_of(folders, holdsUnjudged))
      vanished.push_back(&base);
  }
  return vanished;
}

/// A baseline may cover more folders than were given. If models were matched by path, the rest can be told apart.
bool Counterparts::liesElsewhere(const ModelSummary& base, const std::vector<fs::path>& folders) const {
  const auto holdsIt = [&](const fs::path& folder) {
    const fs::path below = base.path.lexically_normal().lexically_relative(folder.lexically_normal());
    return !below.empty() && *below.begin() != "..";
  };
  return !roots_.empty() && std::ranges::none_of(roots_, holdsIt) && std::ranges::none_of(folders, holdsIt);
}

}  // namespace onnxslim
