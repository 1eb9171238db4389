#pragma once

#include <map>
#include <set>

#include "onnxslim/report.hpp"

namespace onnxslim {

/// Finds each model's counterpart in the baseline, and then the baseline's models that had none.
class Counterparts {
 public:
  explicit Counterparts(const std::vector<ModelSummary>& baseline);

  /// Null if there is no single one. `source` is the file that the model was read or made from.
  const ModelSummary* match(const ModelSummary& model, const std::filesystem::path& source);
  /// The same variant of the result's counterpart, or null.
  const ModelSummary* matchVariant(const ModelSummary& variant, const ModelSummary& result,
                                   const ModelSummary* counterpart);
  std::vector<const ModelSummary*> vanishedFrom(const std::vector<std::filesystem::path>& folders) const;

 private:
  bool liesElsewhere(const ModelSummary& base, const std::vector<std::filesystem::path>& folders) const;

  const std::vector<ModelSummary>& baseline_;
  /// Null unless there is just one, apart from its variants.
  const ModelSummary* onlyModel_ = nullptr;
  std::map<std::filesystem::path, const ModelSummary*> byPath_;
  /// Null for a name that several have.
  std::map<std::string, const ModelSummary*> byName_;
  std::set<const ModelSummary*> matched_;
  std::set<std::filesystem::path> sources_;
  /// The folders, as given, of the models that were matched by path.
  std::set<std::filesystem::path> roots_;
};

}  // namespace onnxslim
