#include "transforms/quantize/calibration.hpp"

#include <algorithm>
#include <utility>

#include "observe/segmented_run.hpp"
#include "samples/special_tokens.hpp"
#include "support/text.hpp"
#include "transforms/quantize/algebra/compensation.hpp"
#include "transforms/quantize/algebra/smoothing.hpp"
#include "transforms/quantize/algebra/whitening.hpp"
#include "transforms/quantize/int8/input_rounding.hpp"
#include "transforms/quantize/int8/regions.hpp"
#include "transforms/quantize/row_sample.hpp"

namespace onnxslim::quantize {
namespace {

using Members = std::vector<std::pair<Weight*, Choice*>>;

bool liesOnlyInBranches(const Graph& graph) {
  return graph.owner == nullptr || (graph.owner->op == Op::If && liesOnlyInBranches(*graph.parent()));
}

bool canBeObserved(const Value& value) { return !value.constant && liesOnlyInBranches(*value.graph); }

/// For each value that the weight is applied to, the first node that does so.
std::map<uint32_t, const Node*> readersByInput(const Weight& weight) {
  std::map<uint32_t, const Node*> readers;
  for (const Reader& reader : weight.readers) {
    const bool takesRows = reader.kind == Reader::Kind::Product && weight.constant->constant->rank() == 2 &&
                           reader.node->intAttribute("transA", 0) == 0;
    if ((takesRows || reader.kind == Reader::Kind::Convolution) && canBeObserved(*reader.node->input(0)))
      readers.emplace(reader.node->input(0)->id, reader.node);
  }
  return readers;
}

/// Weights that are applied to the same vectors, and so share their statistics.
struct Group {
  /// By the id of the input.
  std::map<uint32_t, RowSample> rows;
  /// For a static form that smooths its input: one for each column of a product's, or each channel of a convolution's.
  std::vector<Range> channelRanges;
  Members members;
  size_t inputsToCome = 0;
};

/// How many ranges a static form needs in order to smooth its input. Within a region of convolutions, it does not. A
/// filter that becomes floats as it loads takes the factors back then, for free.
size_t smoothedChannelsOf(const Weight& weight, const Form& form, const IntegerRegions& regions) {
  const Node& reader = *weight.readers.front().node;
  const bool isFree =
      form.carrier == Carrier::Cast && weight.readers.size() == 1 && weight.hasReader(Reader::Kind::Convolution);
  if (form.carrier != Carrier::Static && !isFree) return 0;
  if (reader.op != Op::Conv) return weight.depth();
  const bool isEntry = (isFree || !regions.gives(*reader.input(0))) && reader.intAttribute("group", 1) == 1;
  return isEntry ? weight.constant->constant->dims()[1] : 0;
}

void smoothProducts(std::vector<Tensor>& inputs, std::vector<Weight>& weights, Size size) {
  const std::vector<double> factors = smoothingFactors(inputs, weights, size);
  if (factors.empty() || !smooth(factors, inputs, weights)) return;
  const auto shared =
      std::make_shared<const Tensor>(Tensor::ofNumbers(DataType::Float, {std::ssize(factors)}, factors));
  for (Weight& weight : weights) weight.smoothing = shared;
}

/// Smooths for the sake of the weights' own rounding. Numbers that lie on the steps already, as after training for few
/// bits, would only be moved off them.
void balanceUnlessWorse(std::vector<Tensor>& inputs, std::vector<Weight>& weights, const Form& form) {
  std::vector<Tensor> balancedInputs = inputs;
  std::vector<Weight> balanced = weights;
  smoothProducts(balancedInputs, balanced, Size::Norm);
  constexpr double kMargin = 2;  // the estimate knows nothing of compensation
  const double plainError = estimateRoundingError(weights.front(), form, inputs);
  if (kMargin * plainError < estimateRoundingError(balanced.front(), form, balancedInputs)) return;
  inputs = std::move(balancedInputs);
  weights = std::move(balanced);
}

class Calibrator {
 public:
  Calibrator(Model& model, const Members& choices, const CalibrationSettings& settings)
      : model_(model), settings_(settings), watch_(settings.watch) {
    std::unordered_set<const Node*> convolutions;
    for (const auto& [weight, choice] : choices) {
      const Node* reader = weight->readers.front().node;
      if (reader->op == Op::Conv && choice->form.carrier == Carrier::Static) convolutions.insert(reader);
    }
    const IntegerRegions regions = regionsAround(model, convolutions, settings.target.int8Style, canBeObserved);
    const IntegerRegions groups = regionsAround(model, convolutions, Int8Style::Groups, canBeObserved);
    std::map<std::tuple<std::vector<uint32_t>, const Weight*, bool>, Group*> shared;
    for (const auto& [weight, choice] : choices) {
      const bool convolves = weight->hasReader(Reader::Kind::Convolution);
      const std::map<uint32_t, const Node*> readers = readersByInput(*weight);
      std::vector<uint32_t> inputs;
      for (const auto& [input, reader] : readers) inputs.push_back(input);
      if (inputs.empty()) continue;
      Group*& group =
          shared[{inputs, convolves || weight->basis ? weight : nullptr, choice->form.multipliesIntegers()}];
      if (group == nullptr) {
        group = &groups_.emplace_back(
            Group{.channelRanges = std::vector<Range>(smoothedChannelsOf(*weight, choice->form, groups)),
                  .inputsToCome = inputs.size()});
        for (const auto& [input, reader] : readers) {
          group->rows.try_emplace(input, *weight, *reader);
          groupsByInput_[input].push_back(group);
        }
      }
      group->members.emplace_back(weight, choice);
    }
    for (const Value* value : regions.values) {
      groupsByInput_.try_emplace(value->id);
      needRanges_.insert(value->id);
    }
  }

  Calibration run() && {
    SamplePool& pool = settings_.samples;
    if (groupsByInput_.empty()) return {};
    std::vector<InputSet> samples =
        pool.forCalibration(settings_.isThorough ? SamplePool::kMostCalibrating : SamplePool::kFewCalibrating);
    if (!pool.isReal() && (settings_.isThorough || !pool.writesText()))
      std::ranges::move(withSpecialTokens(*model_.graph, pool.given(), samples), std::back_inserter(samples));
    Observation observation{.memory = pool.memory()};
    for (const auto& [id, groups] : groupsByInput_) observation.values.push_back(&model_.value(id));
    observation.onSighting = [&](const Sighting& seen) {
      const Tensor& tensor = seen.tensors.at(0);
      const std::vector<bool> positions = pool.padding().positionsIn(tensor.dims(), samples[seen.sample]);
      if (needRanges_.contains(seen.value.id) && tensor.count() > 0) calibration_.ranges[seen.value.id].add(tensor);
      for (Group* group : groupsByInput_.at(seen.value.id)) {
        group->rows.at(seen.value.id).add(tensor, positions, static_cast<int64_t>(samples.size() - seen.sample));
        if (group->channelRanges.empty()) continue;
        const bool convolves = group->members.front().first->hasReader(Reader::Kind::Convolution);
        addChannelRanges(tensor, convolves ? 1 : tensor.rank() - 1, convolves ? std::vector<bool>() : positions,
                         group->channelRanges);
      }
    };
    observation.onComplete = [&](const Value& value) {
      for (Group* group : groupsByInput_.at(value.id)) {
        if (--group->inputsToCome == 0) round(std::exchange(*group, {}));
      }
    };
    const RunFailures failures = runInSegments(model_, samples, observation, watch_);
    if (std::ranges::none_of(failures.ofSamples, &std::string::empty)) throw RuntimeFailure(failures.ofSamples.front());
    return std::move(calibration_);
  }

 private:
  void round(const Group& group) {
    std::vector<Tensor> inputs;
    for (const auto& [input, rows] : group.rows) std::ranges::copy(rows.parts(), std::back_inserter(inputs));
    if (inputs.empty()) return;
    const auto& [first, firstChoice] = group.members.front();
    watch_.beginStep("rounding " + quote(first->constant->name));
    for (Tensor& rows : inputs) rows = first->basis ? inBasis(rows, *first->basis) : rows;
    const bool multipliesIntegers = firstChoice->form.multipliesIntegers();
    std::vector<Weight> weights;
    for (const auto& [weight, choice] : group.members) weights.push_back(*weight);
    std::optional<InputRounding> rounding;
    if (first->hasReader(Reader::Kind::Product)) {
      if (multipliesIntegers) {
        smoothProducts(inputs, weights, Size::Peak);
        rounding = roundingForProducts(group.channelRanges, inputs, weights.front());
      } else if (firstChoice->form.bits == 4 && settings_.target.takes(Op::Mul)) {
        balanceUnlessWorse(inputs, weights, firstChoice->form);
      }
    } else if (!group.channelRanges.empty()) {
      rounding = roundingForConvolution(group.channelRanges, inputs, weights);
    }
    const auto input = rounding ? std::make_shared<const InputRounding>(*rounding) : nullptr;
    const auto tick = [&] { watch_.tick(); };
    const std::shared_ptr<const Moments> moments = momentsOf(inputs, tick);
    for (size_t i = 0; i < weights.size() && moments != nullptr; ++i) {
      Choice& choice = *group.members[i].second;
      choice.rounded = roundWithCompensation(weights[i], choice.form, *moments, tick);
      choice.input = input;
      if (weights[i].smoothing) *group.members[i].first = weights[i];
      calibration_.reached.insert(group.members[i].first);
    }
  }

  Model& model_;
  const CalibrationSettings& settings_;
  Watch& watch_;
  std::deque<Group> groups_;
  /// These two go by the ids of values.
  std::map<uint32_t, std::vector<Group*>> groupsByInput_;
  std::set<uint32_t> needRanges_;
  Calibration calibration_;
};

}  // namespace

Calibration calibrate(Model& model, const Members& choices, const CalibrationSettings& settings) {
  settings.watch.beginTask("calibrating");
  return failingOnAbort([&] { return Calibrator(model, choices, settings).run(); });
}

}  // namespace onnxslim::quantize
