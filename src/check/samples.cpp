#include "check/samples.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "check/input_shapes.hpp"
#include "check/input_values.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

using Padding = ValuePlan::Padding;

struct SamplePlan {
  SizePlan sizes;
  Padding padding;
  /// Each boolean input takes the next of these bits, which repeat.
  unsigned flags;
};

/// They include a prompt with an empty cache, and a single token with a filled cache.
constexpr auto kSamplePlans = std::to_array<SamplePlan>({
    {{.batch = 2, .sequence = 7, .past = 5, .height = 64, .width = 96}, Padding::Right, 0b111},
    {{.batch = 1, .sequence = 1, .past = 1, .height = 32, .width = 32}, Padding::None, 0b000},
    {{.batch = 3, .sequence = 12, .past = 0, .height = 96, .width = 64}, Padding::Left, 0b010},
    {{.batch = 2, .sequence = 1, .past = 9, .height = 64, .width = 64}, Padding::Holes, 0b101},
    {{.batch = 1, .sequence = 19, .past = 3, .height = 77, .width = 50}, Padding::Left, 0b100},
});

/// Sizes that models with fixed strides, windows or position tables are built for.
constexpr auto kImageSizes =
    std::to_array<int64_t>({64, 32, 128, 224, 256, 96, 28, 16, 48, 56, 112, 192, 384, 336, 448, 512, 518, 640});

std::vector<SizePlan> plansFor(SizePlan plan, std::optional<int64_t> likelyImage) {
  std::vector<SizePlan> simpler{plan};
  const auto then = [&](auto member, auto value) {
    plan.*member = value;
    simpler.push_back(plan);
  };
  then(&SizePlan::spread, false);
  simpler.emplace_back(plan).maskSpansPast = false;
  simpler.emplace_back(simpler.front()).sequence = 1;
  simpler.emplace_back(plan).sequence = 16;  // for models that cut a sequence into blocks
  simpler.push_back({plan.batch, plan.batch, plan.batch, plan.height, plan.width, false, false});
  then(&SizePlan::batch, 1);
  then(&SizePlan::sequence, 1);
  then(&SizePlan::past, 1);
  Ints images(kImageSizes.begin(), kImageSizes.end());
  if (likelyImage) images.insert(images.begin() + 2, *likelyImage);
  std::vector<SizePlan> plans;
  for (SizePlan next : simpler) {
    plans.push_back(next);
    for (const int64_t size : images) {
      next.height = next.width = size;
      plans.push_back(next);
    }
  }
  return plans;
}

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

class Search {
 public:
  Search(Graph& graph, const GivenInputs& given, const Runner& run)
      : graph_(graph),
        given_(given),
        run_(run),
        roles_(rolesOf(graph)),
        chooser_(graph, roles_, given),
        likelyImage_(chooser_.smallestImage(kSamplePlans[0].sizes)) {}

  Samples findAll(MaskedRows rows) {
    for (SamplePlan wanted : kSamplePlans) {
      if (rows == MaskedRows::Avoided && wanted.padding == Padding::Left) wanted.padding = Padding::Holes;
      auto sample = find(wanted, false);
      if (!sample || holdsNan(sample->outputs)) {  // perhaps from the root or the logarithm of a negative input
        auto safer = find(wanted, true);
        if (safer && (!sample || !holdsNan(safer->outputs))) sample = std::move(safer);
      }
      if (!sample) ++samples_.dropped;
      if (sample && !isRepeat(sample->inputs)) samples_.kept.push_back(std::move(*sample));
      if (!generatesAny()) break;
    }
    return std::move(samples_);
  }

 private:
  std::optional<Sample> find(const SamplePlan& wanted, bool onlySafeValues) {
    constexpr int64_t kMostElements = int64_t{1} << 30;
    std::set<std::vector<Ints>> tried;
    for (const SizePlan& plan : plansFor(wanted.sizes, likelyImage_)) {
      const std::vector<Ints> shapes = chooser_.choose(plan);
      const auto isHuge = [](const Ints& dims) { return elementCount(dims).value_or(INT64_MAX) > kMostElements; };
      if (!tried.insert(shapes).second) continue;
      try {
        if (std::ranges::any_of(shapes, isHuge)) throw RuntimeFailure("an input is too large to generate");
        InputSet inputs = makeInputs(shapes, {wanted.padding, false, plan.sequence, onlySafeValues}, wanted.flags);
        Outputs outputs = run_(inputs);
        return Sample{std::move(inputs), std::move(outputs)};
      } catch (const RuntimeFailure& failure) {
        if (samples_.refusal.empty()) samples_.refusal = failure.what();
      }
    }
    return std::nullopt;
  }

  /// Inputs with a default, optional ones and sequences are left out.
  bool isGenerated(const Port& port) const {
    const bool hasArray = given_.contains(port.name) && given_.at(port.name).tensor;
    return !hasArray && !port.fallback && port.declared.kind == Fact::Kind::Tensor;
  }

  bool generatesAny() const {
    return std::ranges::any_of(graph_.inputPorts, [&](const Port& port) { return isGenerated(port); });
  }

  InputSet makeInputs(const std::vector<Ints>& shapes, ValuePlan plan, unsigned flags) {
    InputSet inputs;
    unsigned flagCount = 0;
    for (size_t i = 0; i < shapes.size(); ++i) {
      const Port& port = graph_.inputPorts[i];
      if (roles_[i].kind == InputRole::Kind::Flag) plan.flag = ((flags >> (flagCount++ % 3)) & 1U) != 0;
      if (isGenerated(port)) {
        inputs.push_back({port.name, makeInput(port.declared.type, shapes[i], roles_[i], plan, random_)});
      } else if (const auto given = given_.find(port.name); given != given_.end() && given->second.tensor) {
        inputs.push_back({port.name, *given->second.tensor});
      }
    }
    return inputs;
  }

  bool isRepeat(const InputSet& inputs) const {
    return std::ranges::any_of(samples_.kept, [&](const Sample& sample) {
      return std::ranges::equal(sample.inputs, inputs, identical, &NamedTensor::tensor, &NamedTensor::tensor);
    });
  }

  Graph& graph_;
  const GivenInputs& given_;
  const Runner& run_;
  std::vector<InputRole> roles_;
  ShapeChooser chooser_;
  std::optional<int64_t> likelyImage_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): every run must check the same inputs
  Samples samples_;
};

}  // namespace

Samples findSamples(Model& model, const GivenInputs& given, const Runner& run, MaskedRows rows) {
  return Search(*model.graph, given, run).findAll(rows);
}

std::string describe(const InputSet& inputs) {
  constexpr size_t kMostNamed = 4;
  std::vector<std::string> parts;
  for (const auto& [name, tensor] : inputs) {
    if (tensor.count() == 1 && tensor.rank() <= 1 && tensor.isNumeric()) {
      parts.push_back(fmt::format("{} = {:.3g}", printable(name), tensor.numbers()[0]));
    } else if (parts.size() < kMostNamed) {
      parts.push_back(fmt::format("{} {}", printable(name), fmt::join(tensor.dims(), "x")));
    }
  }
  if (parts.size() < inputs.size()) parts.push_back(fmt::format("{} more", inputs.size() - parts.size()));
  return parts.empty() ? "no inputs" : fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace onnxslim
