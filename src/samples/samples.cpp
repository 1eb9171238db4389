#include "samples/samples.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "runtime/isolated_session.hpp"
#include "samples/decoder_ports.hpp"
#include "samples/namesakes.hpp"
#include "samples/set_plans.hpp"
#include "support/text.hpp"
#include "tensor/spill.hpp"

namespace onnxslim {
namespace {

bool holdsNan(const Outputs& outputs) {
  const auto isClean = [](int64_t, std::span<const double> numbers) {
    return std::ranges::none_of(numbers, [](double number) { return std::isnan(number); });
  };
  return std::ranges::any_of(outputs, [&](const std::vector<Tensor>& items) {
    return std::ranges::any_of(items,
                               [&](const Tensor& item) { return isFloat(item.type()) && !item.allChunks(isClean); });
  });
}

std::vector<InputRole> rolesOf(const Graph& graph) {
  std::vector<InputRole> roles;
  roles.reserve(graph.inputs.size());
  for (const Value* input : graph.inputs) roles.push_back(roleOf(*input));
  return roles;
}

bool holdsEmptyTensor(const Outputs& outputs) {
  return std::ranges::any_of(outputs, [](const std::vector<Tensor>& items) {
    return std::ranges::any_of(items, [](const Tensor& item) { return item.count() == 0; });
  });
}

class Search {
 public:
  Search(Graph& graph, const GivenInputs& given, const Runner& run, Fitter fit = {})
      : graph_(graph),
        given_(given),
        run_(run),
        fit_(std::move(fit)),
        roles_(rolesOf(graph)),
        wanted_(wantedSets(roles_)),
        chooser_(graph, roles_, given),
        likelyImage_(chooser_.smallestImage({.batch = 2, .sequence = 7, .past = 5})),
        longSignalsFirst_(std::ranges::any_of(roles_, &InputRole::isWindowed)) {}

  Samples findAll(MaskedRows rows) {
    for (SetPlan wanted : wanted_) {
      using enum ValuePlan::Padding;
      if (rows == MaskedRows::Avoided && wanted.padding == Left) wanted.padding = Holes;
      addSetLike(wanted);
      if (!generatesAny()) break;
    }
    if (!found_.empty()) varyEachDim();
    if (rows == MaskedRows::Included) splitNamesakes();
    for (Found& each : found_) samples_.kept.push_back(std::move(each.sample));
    for (size_t i = 0; i < roles_.size(); ++i) {
      if (!roles_[i].notableValues.empty()) samples_.comparedInputs.insert(graph_.inputPorts[i].name);
    }
    return std::move(samples_);
  }

  std::vector<InputSet> makeFresh(size_t most, unsigned seed) {
    constexpr int64_t kMostNumbers = int64_t{1} << 23U;
    const std::vector<Found> kinds = findUsualKinds();
    random_.seed(seed);
    std::vector<InputSet> sets;
    for (int64_t numbers = 0; sets.size() < std::max(kinds.size(), numbers < kMostNumbers ? most : 2);) {
      const Found& kind = kinds[sets.size() % kinds.size()];
      for (NamedTensor& input : sets.emplace_back(makeInputs(kind.shapes, kind.plan))) {
        numbers += input.tensor.count();
        input.tensor = spilled(input.tensor);
      }
      if (!generatesAny()) break;
    }
    return sets;
  }

 private:
  struct Found {
    SetPlan plan;
    std::vector<Ints> shapes;
    Sample sample;
  };

  /// Each crash costs a new start of the model, and each hang far more.
  static constexpr int kMostAborts = 3;
  static constexpr int64_t kShortestWaveform = 256;

  /// One kind of set for each way through the model that its flags and its notable values may open.
  std::vector<Found> findUsualKinds() {
    constexpr size_t kMostKinds = 4;
    const auto isFlag = [](const InputRole& role) { return role.kind == InputRole::Kind::Flag; };
    const bool hasCache =
        std::ranges::any_of(roles_, [](const InputRole& role) { return role.growingAxis.has_value(); });
    size_t count = hasCache || std::ranges::any_of(roles_, isFlag) ? 2 : 1;
    for (const InputRole& role : roles_) count = std::clamp(role.notableValues.size() + 1, count, kMostKinds);
    for (size_t kind = 0; kind < count; ++kind) {
      const bool isFirstStep = kind % 2 == 0;
      const SizePlan sizes{.batch = 1,
                           .sequence = 32,
                           .past = isFirstStep ? 0 : 8,
                           .height = 224,
                           .width = 224,
                           .spread = false,
                           .signal = 16000};
      addSetLike({sizes, ValuePlan::Padding::None, isFirstStep ? 0b000U : 0b111U, wanted_[kind].combination});
    }
    if (found_.empty())
      throw RuntimeFailure("it ran on none of the inputs tried; the first failure was " + samples_.dropped.at(0));
    return std::move(found_);
  }

  void addSetLike(SetPlan wanted) {
    aborts_ = 0;
    refusal_.clear();
    std::optional<Found> found = findWithoutNan(wanted);
    if (wanted.combination) {  // the model may take only its notable values, or none of them
      for (const std::optional<size_t> other : {std::optional<size_t>(0), std::optional<size_t>()}) {
        if (!found && std::exchange(wanted.combination, other) != other) found = findWithoutNan(wanted);
      }
    }
    if (!found && aborts_ == 0) samples_.dropped.push_back(refusal_);
    if (!found || isRepeat(found->sample.inputs)) return;
    longSignalsFirst_ |= found->plan.sizes.signal > 0;
    found_.push_back(std::move(*found));
  }

  std::optional<Found> findWithoutNan(SetPlan wanted) {
    std::optional<Found> found = findSizes(wanted);
    if (found && !holdsNan(found->sample.outputs)) return found;
    wanted.onlySafeValues = true;  // a NaN may come from the root or the logarithm of a negative input
    std::optional<Found> safer = findSizes(wanted);
    return safer && (!found || !holdsNan(safer->sample.outputs)) ? safer : found;
  }

  std::optional<Found> findSizes(SetPlan plan) {
    std::set<std::vector<Ints>> tried;
    std::optional<Found> withEmptyOutput;  // perhaps from a signal that is shorter than one window
    for (SizePlan& sizes : sizesToTry(plan.sizes, likelyImage_, longSignalsFirst_)) {
      if (withEmptyOutput && sizes.signal == 0) break;
      plan.sizes = std::move(sizes);
      std::optional<Found> found = attempt(plan, tried);
      if (found && !holdsEmptyTensor(found->sample.outputs)) return found;
      if (!withEmptyOutput) withEmptyOutput = std::move(found);
    }
    return withEmptyOutput;
  }

  std::optional<Found> attempt(const SetPlan& plan, std::set<std::vector<Ints>>& tried) {
    return attempt(plan, chooser_.choose(plan.sizes), tried);
  }

  std::optional<Found> attempt(const SetPlan& plan, const std::optional<std::vector<Ints>>& shapes,
                               std::set<std::vector<Ints>>& tried) {
    if (aborts_ >= kMostAborts) return std::nullopt;
    if (!shapes && refusal_.empty()) refusal_ = "the inputs are too large to generate";
    if (!shapes || !tried.insert(*shapes).second) return std::nullopt;
    InputSet inputs = makeInputs(*shapes, plan);
    if (fit_ && !fit_(inputs)) {
      if (refusal_.empty()) refusal_ = "on " + describe(inputs) + ": GroupQueryAttention does not take these sizes";
      return std::nullopt;
    }
    try {
      Outputs outputs = run_(inputs);
      return Found{plan, *shapes, {std::move(inputs), std::move(outputs)}};
    } catch (const RuntimeFailure& failure) {
      const std::string reason = "on " + describe(inputs) + ": " + failure.what();
      if (refusal_.empty()) refusal_ = reason;
      if (dynamic_cast<const RunAborted*>(&failure) == nullptr) return std::nullopt;
      aborts_ += dynamic_cast<const RunTooLong*>(&failure) != nullptr ? kMostAborts : 1;
      samples_.dropped.push_back(reason);
      return std::nullopt;
    }
  }

  std::optional<int64_t> onlySizeOf(size_t index) const {
    const DynamicDim& dim = chooser_.dims()[index];
    if (dim.isGiven || !isGenerated(graph_.inputPorts[dim.input])) return std::nullopt;
    const int64_t first = found_.front().shapes[dim.input][dim.axis];
    const auto agrees = [&](const Found& each) { return each.shapes[dim.input][dim.axis] == first; };
    return std::ranges::all_of(found_, agrees) ? std::optional(first) : std::nullopt;
  }

  /// Dims of one size may have to be equal, so they are tried together before each is tried alone.
  void varyEachDim() {
    constexpr size_t kMostAlone = 12;
    aborts_ = 0;
    std::map<int64_t, std::vector<size_t>> unvaried;
    for (size_t dim = 0; dim < chooser_.dims().size(); ++dim) {
      if (const auto size = onlySizeOf(dim)) unvaried[*size].push_back(dim);
    }
    std::set<std::vector<Ints>> tried;
    for (const Found& each : found_) tried.insert(each.shapes);
    for (const auto& [size, dims] : unvaried) addSetWithOtherSize(dims, size, tried);
    for (size_t dim = 0; dim < chooser_.dims().size(); ++dim) {
      const auto size = onlySizeOf(dim);
      if (size && samples_.unvariedDims.size() < kMostAlone) addSetWithOtherSize({dim}, *size, tried);
      if (onlySizeOf(dim)) samples_.unvariedDims.push_back(fmt::format("{} = {}", chooser_.dims()[dim].label, *size));
    }
  }

  void addSetWithOtherSize(const std::vector<size_t>& dims, int64_t size, std::set<std::vector<Ints>>& tried) {
    SetPlan plan = found_.front().plan;
    for (const int64_t other : {2 * size, size + 1, size + 32, size - 1, size / 2}) {
      if (other < 1 || other == size) continue;
      for (const size_t dim : dims) plan.sizes.fixed[dim] = other;
      if (std::optional<Found> found = attempt(plan, tried)) return found_.push_back(std::move(*found));
    }
  }

  /// Most models refuse most of these sets, so a refusal is not reported.
  void splitNamesakes() {
    constexpr size_t kMostKept = 8;
    const ShapeChooser apart(graph_, roles_, given_, Namesakes::Apart);
    if (apart.dims().size() == chooser_.dims().size()) return;
    aborts_ = 0;
    std::set<std::vector<Ints>> tried;
    for (const Found& each : found_) tried.insert(each.shapes);
    const size_t most = found_.size() + kMostKept;
    const auto tryShapes = [&](const SetPlan& plan, const std::optional<std::vector<Ints>>& shapes, bool isUnusual) {
      if (found_.size() == most || !shapes || !splitsNamesakes(graph_, *shapes)) return;
      if (std::optional<Found> found = attempt(plan, shapes, tried)) {
        found->sample.splitsNamesakes = isUnusual;
        found_.push_back(std::move(*found));
      }
    };
    // Each axis gets the size that suits its purpose. For a decoder, whatever its lengths are named, that is ordinary
    // use.
    const bool isDecoder = decoderPortsOf(graph_).has_value();
    for (const SetPlan& wanted : std::span(wanted_).first(isDecoder ? 4 : 1))
      tryShapes(wanted, apart.choose(wanted.sizes), !isDecoder);
    if (found_.empty()) return;
    const SetPlan plan = found_.front().plan;
    for (const std::vector<Ints>& shapes : withOneNamesakeChanged(graph_, found_.front().shapes, given_))
      tryShapes(plan, shapes, true);
  }

  /// Inputs with a default, optional ones and sequences are left out.
  bool isGenerated(const Port& port) const {
    const bool hasArray = given_.contains(port.name) && given_.at(port.name).tensor;
    return !hasArray && !port.fallback && port.declared.kind == Fact::Kind::Tensor;
  }

  bool generatesAny() const {
    return std::ranges::any_of(graph_.inputPorts, [&](const Port& port) { return isGenerated(port); });
  }

  InputSet makeInputs(const std::vector<Ints>& shapes, const SetPlan& set) {
    ValuePlan plan{set.padding, false, set.sizes.sequence, set.onlySafeValues};
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (!roles_[i].isSignal || shapes[i].back() < kShortestWaveform) continue;
      plan.largestCount = shapes[i].back();  // beside a waveform, a count is most likely its length
      plan.smallestCount = set.onlySafeValues ? plan.largestCount : plan.largestCount / 2;
    }
    const auto notable =
        set.combination ? notableValuesIn(*set.combination, roles_) : std::vector<std::optional<double>>(roles_.size());
    InputSet inputs;
    unsigned flagCount = 0;
    for (size_t i = 0; i < shapes.size(); ++i) {
      const Port& port = graph_.inputPorts[i];
      if (roles_[i].kind == InputRole::Kind::Flag) plan.flag = ((set.flags >> (flagCount++ % 3)) & 1U) != 0;
      plan.notableValue = notable[i];
      if (isGenerated(port)) {
        inputs.push_back({port.name, makeInput(port.declared.type, shapes[i], roles_[i], plan, random_)});
      } else if (const auto given = given_.find(port.name); given != given_.end() && given->second.tensor) {
        inputs.push_back({port.name, *given->second.tensor});
      }
    }
    return inputs;
  }

  bool isRepeat(const InputSet& inputs) const {
    return std::ranges::any_of(found_, [&](const Found& each) {
      return std::ranges::equal(each.sample.inputs, inputs, identical, &NamedTensor::tensor, &NamedTensor::tensor);
    });
  }

  Graph& graph_;
  const GivenInputs& given_;
  const Runner& run_;
  Fitter fit_;
  std::vector<InputRole> roles_;
  std::vector<SetPlan> wanted_;
  ShapeChooser chooser_;
  std::optional<int64_t> likelyImage_;
  bool longSignalsFirst_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): every run must check the same inputs
  std::vector<Found> found_;
  Samples samples_;
  /// Of the set that is being searched for: the first reason why it did not run, and how often a run was aborted.
  std::string refusal_;
  int aborts_ = 0;
};

}  // namespace

Samples findSamples(Model& model, const GivenInputs& given, const Runner& run, MaskedRows rows, const Fitter& fit) {
  return Search(*model.graph, given, run, fit).findAll(rows);
}

std::vector<InputSet> makeFreshSets(Model& model, const GivenInputs& given, const Runner& run, size_t most,
                                    unsigned seed) {
  return Search(*model.graph, given, run).makeFresh(most, seed);
}

std::string describe(const InputSet& inputs) {
  constexpr size_t kMostNamed = 4;
  std::vector<std::string> parts;
  for (const auto& [name, tensor] : inputs) {
    if (tensor.count() == 1 && tensor.rank() <= 1 && tensor.isNumeric()) {
      parts.push_back(fmt::format("{} = {:.6g}", printable(name), tensor.numbers()[0]));
    } else if (parts.size() < kMostNamed) {
      parts.push_back(fmt::format("{} {}", printable(name), fmt::join(tensor.dims(), "x")));
    }
  }
  if (parts.size() < inputs.size()) parts.push_back(fmt::format("{} more", inputs.size() - parts.size()));
  return parts.empty() ? "no inputs" : fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace onnxslim
