#include "check/reference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "check/branches.hpp"
#include "check/findings.hpp"
#include "check/sensitive_inputs.hpp"
#include "infer/inference.hpp"
#include "infer/size_check.hpp"
#include "ir/walks.hpp"
#include "proto/import.hpp"
#include "samples/user_data.hpp"
#include "support/error_context.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

bool hasGroupQueryAttention(const Skeleton& model) {
  return summarize(model).ops.contains(std::string(typeOf(Op::MsGroupQueryAttention)));
}

/// A model that is made for ONNX Runtime may demand that input axes of one name are equal.
bool mayNeedEqualNamesakes(const Skeleton& model) {
  if (summarize(model).opsets.contains(std::string(kMicrosoft))) return true;
  if (!whyOpaque(model).empty()) return false;
  const std::unique_ptr<Model> imported = importModel(deepCopy(model), true).model;
  return std::ranges::any_of(nodesBelow(*imported->graph), [](const Node* node) { return endsSizeCheck(*node); });
}

/// Whether inputs have defaults and none of them is given. As constants they then tell more about the other inputs.
bool keepsAllDefaults(const std::vector<Port>& ports, const GivenInputs& given) {
  const auto hasDefault = [](const Port& port) { return port.fallback.has_value(); };
  const auto isOverridden = [&](const Port& port) { return hasDefault(port) && given.contains(port.name); };
  return std::ranges::any_of(ports, hasDefault) && std::ranges::none_of(ports, isOverridden);
}

/// Turns each input that has a default into that constant.
void freezeDefaults(Model& model) {
  Graph& main = *model.graph;
  for (size_t i = 0; i < main.inputs.size(); ++i) {
    const Port& port = main.inputPorts[i];
    if (!port.fallback) continue;
    replaceAllUses(*main.inputs[i], model.newConstant(*port.fallback, port.name));
    main.inputs[i] = nullptr;
  }
  std::erase(main.inputs, nullptr);
  std::erase_if(main.inputPorts, [](const Port& port) { return port.fallback.has_value(); });
}

}  // namespace

Reference::Reference(const Skeleton& original, const std::filesystem::path& file, CheckOptions options, Watch& watch,
                     Comparison comparison, const Skeleton* candidate)
    : options_(std::move(options)),
      watch_(watch),
      comparison_(comparison),
      seeds_(original),
      original_(seeds_.empty() ? original : seeds_.appliedTo(original).value()),
      model_(importModel(deepCopy(original_), true).model),
      standIn_(*model_->graph, comparison != Comparison::SamePrecision) {
  const GivenInputs given = readGivenInputs(options_.inputs, model_->graph->inputPorts);
  if (keepsAllDefaults(model_->graph->inputPorts, given)) freezeDefaults(*model_);
  completeFacts(*model_);
  lineages_ = traceLineage(*model_);
  if (model_->graph->outputs().empty()) throw CheckFailure("it has no outputs");
  if (hasGroupQueryAttention(original) || (candidate != nullptr && hasGroupQueryAttention(*candidate))) {
    if (const auto ports = decoderPortsOf(*model_->graph)) standIn_.limits.emplace(*model_->graph, *ports);
  }
  findInputs(file, given);
  requireComparable();
  unreachedBranches_ = findUnreachedBranches(*model_, samples_.kept, watch_);
}

/// From its own file if possible, so that no fault of the reader hides.
IsolatedSession Reference::openOriginal(const std::filesystem::path& file) {
  watch_.beginStep("loading the original");
  try {
    if (!file.empty() && seeds_.empty()) return runnable_.emplace(makeRunnable({original_, file})).open();
  } catch (const RuntimeFailure&) {  // NOLINT(bugprone-empty-catch): the runtime refuses some layouts of data files
  }
  try {
    return runnable_.emplace(makeRunnable({original_})).open();
  } catch (const RuntimeFailure& failure) {
    throw CheckFailure(std::string("ONNX Runtime cannot load it: ") + failure.what());
  }
}

void Reference::findInputs(const std::filesystem::path& file, const GivenInputs& given) {
  std::optional<IsolatedSession> session = openOriginal(file);
  const Runner run = [&](const InputSet& inputs) {
    watch_.beginStep("running the original on " + describe(inputs));
    Outputs outputs = session->run(inputs, outputNamesOf(*model_->graph));
    if (standIn_.limits) standIn_.limits->blank(inputs, outputs);
    return outputs;
  };
  const Fitter fit = [&](InputSet& inputs) { return !standIn_.limits || standIn_.limits->fit(inputs, given); };
  const bool isExact = comparison_ == Comparison::SamePrecision;
  samples_ = findSamples(*model_, given, run, isExact ? MaskedRows::Included : MaskedRows::Avoided, fit);
  if (seeds_.empty()) {
    // An fp16 model rounds hundreds of values, so its inputs get a small share of the tolerance.
    const Tolerance forInputs{kAcrossPrecisions.relative / (isExact ? 2 : 8), kAcrossPrecisions.absolute};
    const std::set<std::string> fixed = inputsOfFixedScale(*model_->graph, given);
    for (Sample& sample : samples_.kept) scaleDownIfSensitive(sample, fixed, forInputs, !isExact, run);
  }
  addData(given, run);
  if (seeds_.empty()) return;
  // Each run goes on with the draws of the last, so all models must make the same runs from the start.
  session.reset();
  for (bool isComplete = false; !isComplete && !samples_.kept.empty();) {
    TrialRuns replay = standIn_.runAll(*runnable_, RuntimeLevel::Unoptimized, samples_.kept, watch_, "the original");
    if (!replay.refusal.empty()) throw CheckFailure("ONNX Runtime cannot load it: " + replay.refusal);
    size_t done = 0;
    for (; done < replay.runs.size() && replay.runs[done].failure.empty(); ++done)
      samples_.kept[done].outputs = std::move(replay.runs[done].outputs);
    isComplete = done == replay.runs.size();
    if (isComplete) continue;
    samples_.dropped.push_back("on " + describe(samples_.kept[done].inputs) + ": " + replay.runs[done].failure);
    samples_.kept.erase(samples_.kept.begin() + static_cast<ptrdiff_t>(done));
  }
}

void Reference::addData(const GivenInputs& given, const Runner& run) {
  constexpr size_t kMostSamples = 8;  // their outputs stay in memory
  for (auto& [label, inputs] : readData(options_, *model_->graph, given, kMostSamples)) {
    Outputs outputs =
        withContext<RuntimeFailure>("it does not run on " + label, [&, &set = inputs] { return run(set); });
    samples_.kept.push_back({std::move(inputs), std::move(outputs)});
  }
}

void Reference::requireComparable() const {
  if (samples_.kept.empty()) {
    const std::string reason = ". The first failure was " + samples_.dropped.front();
    for (const Port& port : model_->graph->inputPorts) {
      if (port.declared.kind == Fact::Kind::Tensor || port.fallback) continue;
      throw CheckFailure("only tensors can be fed, and it does not run without its input " + quote(port.name) + reason);
    }
    throw CheckFailure("it ran on none of the inputs tried; --model-check-inputs gives others" + reason);
  }
  for (const Sample& sample : samples_.kept) {
    for (const std::vector<Tensor>& output : sample.outputs) {
      if (differenceOf(output, output, {}).compared > 0) return;
    }
  }
  throw CheckFailure("its outputs are empty or not finite on all inputs tried; --model-check-inputs gives others");
}

Tolerance Reference::toleranceFor(const Value& value) const {
  const bool isAcross = comparison_ == Comparison::AcrossPrecisions;
  const Tolerance usual = isAcross ? kAcrossPrecisions : defaultTolerance(lineages_[value.id].narrowest);
  return {options_.rtol.value_or(usual.relative), options_.atol.value_or(usual.absolute)};
}

void Reference::measureNoise() {
  using enum RuntimeLevel;
  const bool isStrict = (options_.rtol || options_.atol) && !options_.minCosine;
  const std::vector<Sample> moved = isStrict ? std::vector<Sample>() : Noise::nudged(samples_);
  const TrialRuns nudged = moved.empty()
                               ? TrialRuns()
                               : standIn_.runAll(*runnable_, Unoptimized, moved, watch_, "the original for its noise");
  const TrialRuns optimized = standIn_.runAll(*runnable_, Default, samples_.kept, watch_, "the original");
  std::vector<Tolerance> usual;
  for (const Value* output : model_->graph->outputs()) usual.push_back(toleranceFor(*output));
  noise_.emplace(samples_.kept, nudged, optimized, usual, isStrict);
}

CheckReport Reference::judge(const Candidate& candidate) {
  watch_.beginStep("preparing the result");
  const std::optional<Skeleton> seeded = seeds_.empty() ? std::nullopt : seeds_.appliedTo(candidate.model);
  const bool isFile = std::holds_alternative<std::filesystem::path>(candidate.form);
  if (seeded && isFile) {  // the copy with seeds cannot show whether the file itself loads
    const TrialRuns plain =
        standIn_.runAll(makeRunnable(candidate), RuntimeLevel::Unoptimized, {}, watch_, "the result");
    if (!plain.refusal.empty()) return {.mismatch = "ONNX Runtime cannot load it: " + plain.refusal};
  }
  const RunnableModel runnable =
      makeRunnable({seeded.value_or(candidate.model), seeded && isFile ? Storage(leanStorage) : candidate.form});

  Criteria criteria{.minCosine = options_.minCosine,
                    .noise = noise_ ? &*noise_ : nullptr,
                    .mayNeedEqualNamesakes = std::ranges::any_of(samples_.kept, &Sample::splitsNamesakes) &&
                                             mayNeedEqualNamesakes(candidate.model)};
  const Graph& graph = *model_->graph;
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const Value& output = *graph.outputs()[i];
    const bool isRandom = lineages_[output.id].isRandom && !seeded;
    const bool isAlwaysEmpty = output.shape() != nullptr && product(*output.shape()) == 0;
    criteria.outputs.push_back(
        {graph.outputPorts[i].name, toleranceFor(output), scoresIn(output), isRandom, isAlwaysEmpty});
  }
  if (std::ranges::all_of(criteria.outputs, &OutputRule::isRandom))
    throw CheckFailure("every output depends on random operators that could not be paired between the two models");

  Findings findings(samples_.kept, criteria);
  std::vector<std::pair<RuntimeLevel, TrialRuns>> trials;
  for (const RuntimeLevel level : {RuntimeLevel::Unoptimized, RuntimeLevel::Default}) {
    if (!findings.mismatch().empty() || (level == RuntimeLevel::Default && !candidate.meetsOptimizer)) break;
    trials.emplace_back(level, standIn_.runAll(runnable, level, samples_.kept, watch_, "the result"));
    findings.add(trials.back().second, level);
    if (findings.mismatch().empty() || noise_) continue;
    measureNoise();
    criteria.noise = &*noise_;
    findings = Findings(samples_.kept, criteria);
    for (const auto& [itsLevel, trial] : trials) findings.add(trial, itsLevel);
  }
  lastFault_ = findings.place();

  CheckReport report{.mismatch = findings.mismatch(),
                     .dropReasons = samples_.dropped,
                     .outputs = findings.outputs(),
                     .isLossy = options_.minCosine.has_value(),
                     .hasRealSamples = !options_.data.empty(),
                     .unvariedDims = samples_.unvariedDims,
                     .unreachedBranches = unreachedBranches_};
  for (const Sample& sample : samples_.kept) report.inputSets.push_back(describe(sample.inputs));
  if (noise_ && !noise_->harmOfOptimizations().empty())
    report.defaultLevelGap = "the original itself " + noise_->harmOfOptimizations();
  return report;
}

std::string whyIncomplete(const CheckReport& check) {
  using enum OutputCheck::Status;
  for (const OutputCheck& output : check.outputs) {
    const std::string start = "no number of output " + quote(output.name) + " could be compared, since ";
    if (output.status == Empty)
      return start +
             "it is empty or not finite on all inputs tried; give inputs that fill it with --model-check-inputs";
    if (output.status == Matches || output.status == Differs) continue;
    return start +
           (output.status == Random ? "it is random, or changes with the last bit of an input"
                                    : "its size differs on all inputs tried") +
           "; give other inputs with --model-check-inputs, or cut both models to their other outputs with --outputs";
  }
  return {};
}

std::string Reference::firstDifference(const Skeleton& candidate) const {
  const std::optional<Skeleton> seeded = seeds_.empty() ? candidate : seeds_.appliedTo(candidate);
  if (!lastFault_ || !seeded) return {};
  const auto [sample, output] = *lastFault_;
  const std::vector<std::string> theirs = resultNames(candidate);
  const std::unordered_set<std::string_view> known(theirs.begin(), theirs.end());
  Values shared = ancestorsOf(*model_, *model_->graph->outputs()[output]);
  std::erase_if(shared, [&](const Value* value) { return !known.contains(value->name); });
  std::vector<std::string> names;
  for (const Value* value : shared) names.push_back(value->name);
  const auto valuesIn = [&, &inputs = samples_.kept[sample].inputs](const Skeleton& skeleton) {
    watch_.beginStep("finding the first tensor that differs");
    Observer observer(skeleton, names, watch_, memoryFor(options_));
    return standIn_.run(observer.session(), inputs, names);
  };
  try {
    const Outputs expected = valuesIn(original_);
    const Outputs actual = valuesIn(*seeded);
    for (size_t i = 0; i < shared.size(); ++i) {
      const std::string complaint = differenceOf(expected[i], actual[i], toleranceFor(*shared[i])).complaint;
      if (!complaint.empty())
        return fmt::format("{}, from {}, {}", quote(names[i]), shared[i]->producer->label(), complaint);
    }
  } catch (const RuntimeFailure&) {
    return {};  // the mismatch stands, only not where it begins
  }
  return {};
}

}  // namespace onnxslim
