#include "transforms/quantize/quantize.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "samples/input_roles.hpp"
#include "support/text.hpp"
#include "support/wording.hpp"
#include "transforms/quantize/algebra/whitening.hpp"
#include "transforms/quantize/assembly.hpp"
#include "transforms/quantize/calibration.hpp"
#include "transforms/quantize/guessed_loss.hpp"
#include "transforms/quantize/int8/regions.hpp"

namespace onnxslim {
namespace quantize {
namespace {

KeptWeights weightsOf(const NamedNodes& named) {
  KeptWeights kept;
  for (const auto& [name, nodes] : named.groups()) {
    for (const Node* node : nodes) keepWeightsOf(*node, "--keep-float names " + quote(name), kept);
  }
  return kept;
}

bool hasWeightInFunction(Model& model) {
  return std::ranges::any_of(model.usedConstants(), [&](const Value* constant) {
    return isLargeWeight(*constant->constant) && std::ranges::any_of(constant->uses(), [&](const Use& use) {
             return use.node->op == Op::Call || !use.node->graph->isWithin(*model.graph);
           });
  });
}

FormPolicy policyFor(const Model& model, const QuantizeOptions& options, const Profile& target) {
  const auto isCache = [](const Value* input) {
    return input->shape() != nullptr && input->shape()->size() > 2 && roleOf(*input).growingAxis;
  };
  return {target, model.opset(), options.blockSize, std::ranges::any_of(model.graph->inputs, isCache)};
}

Layer::Form describeForm(const Weight& weight, const Form& form, const Form& before) {
  constexpr double kLeftByMoreBits = 1.0 / 64;  // the weight's own loss falls to 1/256, and the activations' stays
  std::string name = std::to_string(form.bits) + " bits";
  if (form.blockSize) name += " in blocks of " + std::to_string(*form.blockSize);
  const uint64_t bytes = storedBytes(weight, form);
  if (before.bits == 8 && before.roundsActivations(weight) && !form.roundsActivations(weight))
    return {name + ", with float activations", (bytes + weight.matrix.byteSize()) / 2,
            before.multipliesIntegers() ? 0.125 : 0.5, 8};
  return {form.multipliesIntegers() ? "int8" : name, bytes, before.bits < form.bits ? kLeftByMoreBits : 0.5, form.bits};
}

std::string summaryOf(const QuantizeReport& report) {
  const size_t count = report.quantized.size();
  const auto narrow = static_cast<size_t>(std::ranges::count(report.quantized, 4, &QuantizedWeight::bits));
  const auto permille = static_cast<int>(std::floor(report.share() * 1000));
  std::string note = "Quantized " + countOf(count, "weight");
  if (narrow > 0 && narrow < count)
    note += " (" + std::to_string(narrow) + " to 4 bits and " + std::to_string(count - narrow) + " to 8)";
  note +=
      ", which held " + std::to_string(permille / 10) + "." + std::to_string(permille % 10) + "% of the tensors' bytes";
  if (!report.keptFloat.empty())
    note += "; " + std::to_string(report.keptFloat.size()) + " stayed float (--explain says why)";
  return note + ".";
}

class Quantizing final : public LossyStep {
 public:
  Quantizing(Model& model, QuantizeSettings settings) : model_(model), settings_(std::move(settings)) {
    const QuantizeOptions& wanted = settings_.options;
    if (wanted.blockSize && std::ranges::count(kBlockSizes, *wanted.blockSize) == 0)
      throw Error("no operator takes blocks of " + std::to_string(*wanted.blockSize));
    settings_.kept.follow(model);
    settings_.kept.requireKnown("--keep-float");
    listing_ = listWeights(model, weightsOf(settings_.kept));
    if (wantsIntegers() && settings_.target.int8Style != Int8Style::None)
      staticWeights_ = weightsWorthStaticInt8(model, listing_.weights);
    keepSmallestConvolutions(listing_, hasData() ? staticWeights_ : std::unordered_set<const Value*>());
    const FormPolicy policy = policyFor(model, wanted, settings_.target);
    for (Weight& weight : listing_.weights) addLadder(weight, policy);
    if (wantsIntegers()) calibrateOnce();  // which decides on forms too
    const std::unordered_map<const Weight*, double> guesses = guessLosses(model, listing_.weights);
    for (const Ladder& ladder : ladders_) layers_.push_back(layerOf(ladder, guesses.at(ladder.weight)));
  }

  const std::vector<Layer>& layers() const override { return layers_; }

  uint64_t spareBytes() const override {
    int64_t spare = 0;
    for (const Ladder& ladder : ladders_)
      spare += ladder.startsWith(4) ? bytesBelowPlain(*ladder.weight, ladder.forms[0]) : 0;
    return std::max<int64_t>(spare, 0);
  }

  Trial trial(size_t layer, size_t form) override {
    calibrateOnce();
    const Weight& weight = *ladders_[layer].weight;
    Trial trial;
    for (const Reader& reader : weight.readers) trial.nodes.push_back(reader.node);
    trial.change = [this, &weight, choice = choiceAt(layer, form)](Model& segment, const IdMap& toSegment) {
      if (choice != nullptr) applyTransform(assembly(planOf({{&weight, choice}}), toSegment), segment);
    };
    return trial;
  }

  Transform change(const Forms& forms, const IdMap& toClone, Report& report) override {
    QuantizeReport& outcome = report.quantization.emplace(QuantizeReport{{}, listing_.keptFloat, listing_.tensorBytes});
    outcome.fitSize = settings_.options.fitSize;
    decltype(Plan::choices) choices;
    for (size_t i = 0; i < forms.size(); ++i) {
      const Weight& weight = *ladders_[i].weight;
      if (forms[i] < ladders_[i].forms.size()) calibrateOnce();
      if (const Choice* choice = choiceAt(i, forms[i])) {
        choices.emplace_back(&weight, choice);
        outcome.quantized.push_back({weight.constant->name, choice->form.bits, choice->form.blockSize,
                                     weight.matrix.byteSize(), storedBytes(weight, choice->form),
                                     choice->form.multipliesIntegers()});
      } else {
        outcome.keptFloat.push_back(
            {weight.constant->name, weight.matrix.byteSize(),
             outcome.fitSize ? "--fit-size leaves room for it" : "the limits on the loss need it"});
      }
    }
    std::ranges::stable_sort(outcome.keptFloat, std::greater(), &FloatWeight::bytes);
    remarksOn(outcome).addTo(report);
    return assembly(planOf(std::move(choices)), toClone);
  }

 private:
  struct Ladder {
    Weight* weight;
    /// Without the floats.
    std::vector<Form> forms;
    /// By form, once they are needed.
    std::map<size_t, std::optional<Choice>> choices;

    bool startsWith(int bits) const { return !forms.empty() && forms[0].bits == bits; }
  };

  bool wantsIntegers() const { return settings_.options.type == Quantization::Int8; }
  bool hasData() const { return settings_.samples != nullptr && settings_.samples->isReal(); }
  int bitsAskedFor() const { return settings_.options.type == Quantization::Q8 || wantsIntegers() ? 8 : 4; }

  Plan planOf(decltype(Plan::choices) choices) const {
    return {std::move(choices), settings_.target, calibration_.ranges, settings_.hasFixedOpset};
  }

  /// Beside convolutions, a small product of a single row takes no time worth its loss.
  bool isClassifierHead(const Weight& weight) const {
    constexpr int64_t kLargest = int64_t{1} << 22U;
    const auto takesOneRow = [](const Reader& reader) { return reader.node->input(0)->fact.hasRank(2); };
    return !staticWeights_.empty() && weight.matrix.count() < kLargest &&
           std::ranges::all_of(weight.readers, takesOneRow);
  }

  static std::optional<Choice> nearest(const Weight& weight, const Form& form) {
    const std::optional<Rounded> rounded = roundToNearest(weight, form);
    return rounded ? std::optional(Choice{form, *rounded}) : std::nullopt;
  }

  void addLadder(Weight& weight, const FormPolicy& policy) {
    const bool triesIntegers = wantsIntegers() && !isClassifierHead(weight);
    const auto integer =
        triesIntegers ? integerFormOf(weight, policy, hasData() ? &staticWeights_ : nullptr) : std::nullopt;
    const auto found = integer ? *integer : formOf(weight, bitsAskedFor(), policy);
    const Form* first = std::get_if<Form>(&found);
    if (first != nullptr && first->carrier != Carrier::Static && isWorthWhitening(weight, settings_.target))
      whiten(weight);
    std::optional<Choice> choice = first != nullptr ? nearest(weight, *first) : std::nullopt;
    if (!choice) {
      listing_.keptFloat.push_back({weight.constant->name, weight.matrix.byteSize(),
                                    first != nullptr
                                        ? "it holds a number that is not finite, or almost too large for its type"
                                        : std::get<std::string>(found)});
      return;
    }
    Ladder& ladder = ladders_.emplace_back(Ladder{&weight, {*first}, {{0, std::move(choice)}}});
    std::ranges::copy(saferFormsThan(*first, weight, policy), std::back_inserter(ladder.forms));
  }

  static Layer layerOf(const Ladder& ladder, double guessedLoss) {
    const Weight& weight = *ladder.weight;
    Layer layer{quote(weight.constant->name), {}, guessedLoss};
    for (size_t i = 0; i < ladder.forms.size(); ++i)
      layer.forms.push_back(describeForm(weight, ladder.forms[i], ladder.forms[i > 0 ? i - 1 : 0]));
    layer.forms.push_back({"float", weight.matrix.byteSize()});
    return layer;
  }

  /// Null for floats.
  Choice* choiceAt(size_t layer, size_t form) {
    Ladder& ladder = ladders_[layer];
    if (form == ladder.forms.size()) return nullptr;
    if (!ladder.choices.contains(form)) ladder.choices[form] = nearest(*ladder.weight, ladder.forms[form]);
    return ladder.choices[form] ? &*ladder.choices[form] : nullptr;
  }

  /// Only the first forms gain enough from it.
  void calibrateOnce() {
    if (settings_.samples == nullptr || std::exchange(isCalibrated_, true)) return;
    const bool isThorough = settings_.options.calibrate || settings_.options.fitSize || wantsIntegers();
    std::vector<std::pair<Weight*, Choice*>> choices;
    for (size_t i = 0; i < ladders_.size(); ++i) {
      if (isThorough || ladders_[i].startsWith(4)) choices.emplace_back(ladders_[i].weight, choiceAt(i, 0));
    }
    try {
      calibration_ = calibrate(model_, choices, {settings_.target, *settings_.samples, isThorough, settings_.watch});
    } catch (const RuntimeFailure&) {
      if (isThorough) throw;  // otherwise the verdict decides, which need not cut the model
    }
    for (Ladder& ladder : ladders_) {
      if (ladder.forms[0].carrier != Carrier::Static || calibration_.reached.contains(ladder.weight)) continue;
      ladder.forms.erase(ladder.forms.begin());  // nothing is known of its ranges
      ladder.choices.clear();
    }
  }

  Notes notesOnIntegers(const QuantizeReport& report) const {
    const Int8Style style = settings_.target.int8Style;
    if (style == Int8Style::None)
      return {"The target is not known to multiply integers, so the weights are stored as for q8."};
    const auto count = std::ranges::count(report.quantized, true, &QuantizedWeight::isInteger);
    Notes notes{fmt::format("Integers are multiplied in {} of the {} with large weights.", count,
                            countOf(ladders_.size(), "layer"))};
    if (hasData()) return notes;
    if (!staticWeights_.empty()) {
      notes.push_back(fmt::format("With --data, {} would compute in integers too, which takes about half the time.",
                                  countOf(staticWeights_.size(), "convolution")));
    } else if (style != Int8Style::Groups) {
      notes.emplace_back("This target needs --data to multiply integers, which takes about half the time.");
    }
    return notes;
  }

  TransformResult remarksOn(const QuantizeReport& report) const {
    TransformResult remarks{wantsIntegers() ? notesOnIntegers(report) : Notes()};
    if (!calibration_.reached.empty())
      remarks.notes.push_back("Calibrated " + countOf(calibration_.reached.size(), "weight") + " on " +
                              settings_.samples->source() + ".");
    const auto wider =
        std::ranges::count_if(ladders_, [&](const Ladder& each) { return bitsAskedFor() == 4 && each.startsWith(8); });
    if (wider > 0 && !report.fitSize)
      remarks.notes.push_back(countOf(wider, "weight") + " got 8 bits, for want of a 4-bit form that the target runs.");
    if (!report.quantized.empty()) {
      remarks.notes.push_back(summaryOf(report));
    } else if (report.fitSize && !ladders_.empty()) {
      remarks.notes.emplace_back("The model fits without quantizing.");
    } else {
      remarks.warnings.emplace_back(report.keptFloat.empty() ? "no weight was quantized, since there is no float matrix"
                                                             : "no weight was quantized; --explain says why");
    }
    return remarks;
  }

  Model& model_;
  QuantizeSettings settings_;
  Listing listing_;
  /// In the same order.
  std::vector<Ladder> ladders_;
  std::vector<Layer> layers_;
  /// Of the convolutions that would be faster in integers.
  std::unordered_set<const Value*> staticWeights_;
  Calibration calibration_;
  bool isCalibrated_ = false;
};

}  // namespace
}  // namespace quantize

Needs needsOfQuantizing() { return {.facts = true, .inlining = quantize::hasWeightInFunction}; }

std::unique_ptr<LossyStep> quantizeWeights(Model& model, QuantizeSettings settings) {
  return std::make_unique<quantize::Quantizing>(model, std::move(settings));
}

int opsetToQuantize(Model& model, const QuantizeOptions& options, const Profile& target, bool willBeHalf) {
  if (!options.isWanted() || (options.blockSize && std::ranges::count(kBlockSizes, *options.blockSize) == 0)) return 0;
  quantize::Listing listing = quantize::listWeights(model, {});
  const uint64_t bytes = listing.tensorBytes / (willBeHalf ? 2 : 1);
  if (bytes <= options.fitSize) return 0;
  const bool missesSizeAtEightBits = options.fitSize && listing.tensorBytes / 4 > *options.fitSize;
  const int bits = options.type == Quantization::Q4 || missesSizeAtEightBits ? 4 : 8;
  const quantize::FormPolicy policy = quantize::policyFor(model, options, target);
  int opset = 0;
  for (quantize::Weight& weight : listing.weights) {
    for (quantize::Reader& reader : weight.readers) reader.type = willBeHalf ? DataType::Float16 : reader.type;
    const auto form = formOf(weight, bits, policy);
    if (const auto* found = std::get_if<quantize::Form>(&form)) opset = std::max(opset, opsetFor(weight, *found));
  }
  return opset;
}

}  // namespace onnxslim
