#include "check/loss/sample_pool.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "check/sensitive_inputs.hpp"
#include "samples/own_text.hpp"
#include "tensor/view.hpp"

namespace onnxslim {
namespace {

constexpr size_t kMostJudged = 256;
constexpr size_t kUsualCount = 16;
constexpr int64_t kShortText = 64;
constexpr int64_t kLongText = 128;

int64_t numbersIn(const InputSet& inputs) {
  int64_t count = 0;
  for (const NamedTensor& input : inputs) count += input.tensor.count();
  return count;
}

/// A model that enlarges pictures gives plenty of numbers from a few, and each takes long. One that takes tokens needs
/// all of its samples, however large its logits are.
size_t enoughSamplesLike(const Sample& sample) {
  constexpr int64_t kEnoughNumbers = int64_t{1} << 24U;
  const auto holdsTokens = [](const NamedTensor& input) {
    return !isFloat(input.tensor.type()) && input.tensor.rank() > 1;
  };
  if (std::ranges::any_of(sample.inputs, holdsTokens)) return SIZE_MAX;
  int64_t count = 1;
  for (const std::vector<Tensor>& items : sample.outputs) {
    for (const Tensor& item : items) count += item.count();
  }
  return std::max<int64_t>(kEnoughNumbers / count, 2);
}

}  // namespace

int64_t rowsIn(const InputSet& sample) {
  constexpr int64_t kUsualWidth = 256;
  int64_t rows = 1;
  for (const auto& [name, tensor] : sample)
    rows = std::max(rows, tensor.count() / (isFloat(tensor.type()) ? kUsualWidth : 1));
  return rows;
}

SamplePool::SamplePool(const Skeleton& skeleton, Model& model, const CheckOptions& options,
                       const SampleRunner::Settings& running, SmallForm smallForm)
    : skeleton_(skeleton),
      model_(model),
      running_(running),
      smallForm_(std::move(smallForm)),
      given_(readGivenInputs(options.inputs, model.graph->inputPorts)),
      padding_(*model.graph),
      decoder_(given_.empty() ? decoderPortsOf(*model.graph) : std::nullopt) {
  if (decoder_ && model.graph->inputs[decoder_->ids]->shape()->back().isConstant()) decoder_.reset();
  for (auto& [label, inputs] : readData(options, *model.graph, given_, kMostJudged + kMostCalibrating)) {
    labels_.push_back(std::move(label));
    verdict_.push_back(std::move(inputs));
  }
  const auto hasNumbers = [&](const Port& port) {
    return (given_.contains(port.name) ? given_.at(port.name).tensor : port.fallback).has_value();
  };
  if (isReal() || given_.empty() || !std::ranges::all_of(model.graph->inputPorts, hasNumbers)) return;
  labels_.emplace_back("the given inputs");
  verdict_.emplace_back();
  for (const auto& [name, input] : given_) verdict_.back().push_back({name, input.tensor.value()});
}

/// A large model gets fewer generated samples. It also gives each of them more numbers to go by.
size_t SamplePool::affordable(size_t most) const {
  constexpr uint64_t kBytesPerSample = uint64_t{128} << 20U;
  return std::clamp<uint64_t>(most * kBytesPerSample / std::max(weightBytesOf(skeleton_), kBytesPerSample), 1, most);
}

size_t SamplePool::verdictCount() const { return std::max<size_t>(affordable(kUsualCount), 2); }

std::span<const InputSet> SamplePool::forVerdict() {
  if (isReal()) {  // the outputs of a model that runs in segments all wait in scratch
    const size_t most = running_.loadsWhole ? kMostJudged : kUsualCount;
    return std::span(verdict_).first(std::clamp<size_t>(verdict_.size() - taken_, 1, most));
  }
  if (!verdict_.empty()) return verdict_;
  verdict_ = shortPrompts(0, verdictCount());
  if (verdict_.empty()) verdict_ = generate(verdictCount(), 1);
  if (nextToken_) verdict_.push_back(*nextToken_);
  return verdict_;
}

std::vector<InputSet> SamplePool::takeReal(size_t most) {
  const size_t count = std::min({most, kMostCalibrating, std::max<size_t>(verdict_.size() * 2 / 3, 1)});
  taken_ = std::max(taken_, count);
  return {verdict_.rbegin(), verdict_.rbegin() + static_cast<ptrdiff_t>(count)};
}

std::vector<InputSet> SamplePool::forCalibration(size_t most) {
  constexpr size_t kMostTexts = 32;
  if (isReal()) return takeReal(most);
  std::vector<InputSet>& samples = calibrationByCount_[most];
  if (samples.empty())
    samples = most > kMostTexts ? tryPrompts(kMostTexts, kLongText, 2) : shortPrompts(verdictCount(), most);
  if (!samples.empty()) return samples;
  constexpr int64_t kEnoughRows = 8192;
  const auto enough = static_cast<size_t>(kEnoughRows / rowsIn(forTiming()));
  samples = generate(std::min(most, std::max(enough, kFewCalibrating)), 2);
  return samples;
}

std::vector<InputSet> SamplePool::forTrials() {
  const size_t count = affordable(decoder_ ? 2 : 8);
  if (isReal()) return takeReal(count);
  if (trials_.empty()) trials_ = shortPrompts(verdictCount(), count);
  if (trials_.empty()) trials_ = generate(count, 3);
  return trials_;
}

const InputSet& SamplePool::forTiming() {
  const std::span<const InputSet> samples = forVerdict();
  return nextToken_ && !isReal() ? samples.back() : *std::ranges::max_element(samples, {}, numbersIn);
}

std::string SamplePool::labelOf(size_t verdictSample) const {
  return isReal() ? labels_.at(verdictSample) : describe(verdict_.at(verdictSample));
}

std::string SamplePool::source() const {
  if (isReal()) return "the given samples";
  return decoder_ && (running_.loadsWhole || shortPrompts_.empty()) ? "text that the model wrote itself"
                                                                    : "generated inputs";
}

std::vector<InputSet> SamplePool::makePrompts(size_t count, int64_t length, unsigned seed) {
  constexpr uint64_t kMostBytesAsItIs = uint64_t{128} << 20U;
  Graph& graph = *model_.graph;
  Watch& watch = running_.watch;
  std::mt19937 random(seed);
  const std::optional<int64_t> batch = graph.inputs[decoder_->ids]->shape()->front().constant();
  std::optional<RunnableModel> writer;
  const bool takesSmallForm =
      smallForm_ && weightBytesOf(skeleton_) > kMostBytesAsItIs && (running_.loadsWhole || length == kLongText);
  if (takesSmallForm || running_.loadsWhole)
    writer.emplace(takesSmallForm ? smallForm_() : skeleton_, watch, Memory::Unlimited);
  std::optional<IsolatedSession> session;
  if (writer) session.emplace(writer->open(RuntimeLevel::Default));
  const auto onToken = [&](int64_t done) {
    watch.beginStep(fmt::format("writing text, token {} of {}", done + 1, length));
  };
  std::vector<InputSet> prompts;
  while (prompts.size() < count) {
    const int64_t rows = batch.value_or(static_cast<int64_t>(count));
    const Tensor texts = session ? writeTexts(graph, *decoder_, *session, rows, length, random, onToken)
                                 : drawTexts(*decoder_, rows, length, random);
    for (int64_t row = 0; row < rows; row += batch.value_or(1)) {
      const Tensor ids = viewed(texts, View::whole(texts.dims()).sliced(0, row, batch.value_or(1)));
      prompts.push_back(decoderInputs(graph, *decoder_, ids, 0));
    }
  }
  if (session && length == kShortText) nextToken_ = stepAfter(graph, *decoder_, *session, prompts.front());
  return prompts;
}

std::vector<InputSet> SamplePool::tryPrompts(size_t count, int64_t length, unsigned seed) {
  try {
    if (decoder_) return failingOnAbort([&] { return makePrompts(count, length, seed); });
  } catch (const RuntimeFailure&) {
    decoder_.reset();  // some take only one token at a time
  }
  return {};
}

std::vector<InputSet> SamplePool::shortPrompts(size_t first, size_t most) {
  if (shortPrompts_.empty()) shortPrompts_ = tryPrompts(verdictCount() + kFewCalibrating, kShortText, 1);
  if (shortPrompts_.empty()) return {};
  const std::span prompts = std::span(shortPrompts_).subspan(first, std::min(most, shortPrompts_.size() - first));
  return {prompts.begin(), prompts.end()};
}

std::vector<InputSet> SamplePool::generate(size_t count, unsigned seed) {
  SampleRunner runner({skeleton_}, {}, RuntimeLevel::Unoptimized, running_);
  const Runner run = [&](const InputSet& inputs) { return runner.run(inputs); };
  std::vector<InputSet> sets = makeFreshSets(model_, given_, run, count, seed);
  const auto holdsFloats = [](const NamedTensor& input) { return input.tensor.type() == DataType::Float; };
  if (std::ranges::none_of(sets.front(), holdsFloats)) return sets;
  const std::set<std::string> fixed = inputsOfFixedScale(*model_.graph, given_);
  try {
    Sample first{sets.front(), run(sets.front())};
    sets.resize(std::min(sets.size(), enoughSamplesLike(first)));
    const Tolerance stable{kAcrossPrecisions.relative / 8, kAcrossPrecisions.absolute};
    if (const double factor = scaleDownIfSensitive(first, fixed, stable, false, run); factor != 1) {
      for (InputSet& set : sets) scaleInputs(set, fixed, factor);
    }
  } catch (const RuntimeFailure&) {
    return sets;  // the model refuses some numbers, and those sets are dropped later
  }
  return sets;
}

}  // namespace onnxslim
