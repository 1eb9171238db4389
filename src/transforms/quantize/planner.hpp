#pragma once

#include "transforms/quantize/activations.hpp"
#include "transforms/quantize/assembly.hpp"

namespace onnxslim::quantize {

/// The bytes that the files of the model would have under this plan.
using SizeOfPlan = std::function<uint64_t(const Plan&)>;

/// Chooses each weight's width and numbers.
class Planner {
 public:
  /// The model must have been inferred. All arguments must outlive this.
  Planner(Model& model, const std::vector<Weight>& weights, const QuantizeOptions& options, const Profile& target,
          const CheckPlan& check)
      : model_(model), weights_(weights), options_(options), target_(target), check_(check), reasons_(weights.size()) {}

  /// Gives all weights this width, as far as they can have it.
  Plan uniform(int bits);
  /// The plan of least loss within this size, or else the smallest one.
  Plan fitting(uint64_t bytes, const SizeOfPlan& sizeOf);

  /// Why a weight that has no choice stays float.
  const std::string& reasonFor(size_t weight) const { return reasons_[weight]; }
  const TransformResult& remarks() const { return remarks_; }

 private:
  Plan nearestAt(int bits);
  void calibrate();
  void compensate(Plan& plan, const std::vector<size_t>& weights);
  std::vector<size_t> chosenIn(const Plan& plan) const;
  std::vector<double> lossesUnder(const Plan& plan);

  Model& model_;
  const std::vector<Weight>& weights_;
  const QuantizeOptions& options_;
  const Profile& target_;
  const CheckPlan& check_;
  std::vector<std::string> reasons_;
  std::optional<Activations> activations_;
  TransformResult remarks_;
};

}  // namespace onnxslim::quantize
