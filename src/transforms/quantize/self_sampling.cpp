#include "transforms/quantize/self_sampling.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace onnxslim::quantize {
namespace {

/// The tokens of each sequence of a batch.
using Texts = std::vector<Ints>;

class Sampler {
 public:
  Sampler(const Graph& graph, const DecoderPorts& ports, const DecoderStep& step)
      : graph_(graph), ports_(ports), step_(step) {
    for (const DecoderPorts::Cache& cache : ports.caches)
      feedback_.push_back({graph.outputPorts[cache.output].name, graph.inputPorts[cache.input].name});
  }

  InputSet write(int64_t tokens) {
    constexpr int64_t kUsualBatch = 32;  // many short texts keep the cache small
    constexpr int64_t kPromptBatch = 2;
    constexpr int64_t kPromptLength = 48;
    const Shape& ids = *graph_.inputs[ports_.ids]->shape();
    const int64_t batch = std::max<int64_t>(ids[0].constant().value_or(kUsualBatch), 1);
    Texts texts;
    for (int64_t done = 0; done < tokens; done += batch * std::ssize(texts.front())) texts = writeBatch(batch);
    if (!ids[0].constant()) texts.resize(kPromptBatch);
    return inputsFor(texts, 0, ids[1].constant().value_or(std::min<int64_t>(kPromptLength, std::ssize(texts.front()))));
  }

 private:
  Texts writeBatch(int64_t batch) {
    constexpr int64_t kLength = 128;
    Texts texts(batch);
    for (Ints& text : texts) text.push_back(static_cast<int64_t>(random_() % ports_.vocabulary));
    for (int64_t position = 0; position + 1 < kLength; ++position) {
      try {
        const Tensor logits = step_(inputsFor(texts, position, 1), feedback_);
        std::vector<float> scores(logits.count());
        decodeFloats(logits.type(), logits.bytes(), scores);
        if (logits.count() != batch * ports_.vocabulary) throw RuntimeFailure("its logits have an unusual shape");
        for (int64_t row = 0; row < batch; ++row)
          texts[row].push_back(draw(std::span(scores).subspan(row * ports_.vocabulary, ports_.vocabulary)));
      } catch (const RuntimeFailure&) {
        if (position == 0) throw;
        for (Ints& text : texts) text.pop_back();  // the model's table of positions has ended
        break;
      }
    }
    return texts;
  }

  int64_t draw(std::span<float> logits) {
    const float best = std::ranges::max(logits);
    double total = 0;
    for (float& logit : logits) total += logit = std::exp(logit - best);
    double rest = total * std::ldexp(static_cast<double>(random_()), -32);
    int64_t token = 0;
    while (token + 1 < std::ssize(logits) && (rest -= logits[token]) >= 0) ++token;
    return token;
  }

  NamedTensor feed(size_t input, Ints dims, const Ints& numbers) const {
    const Port& port = graph_.inputPorts[input];
    const std::vector<double> converted(numbers.begin(), numbers.end());
    return {port.name, Tensor::ofNumbers(port.declared.type, std::move(dims), converted)};
  }

  /// For `length` tokens from `start` on. A text that starts here gets an empty cache.
  InputSet inputsFor(const Texts& texts, int64_t start, int64_t length) const {
    const int64_t batch = std::ssize(texts);
    Ints ids;
    Ints positions;
    for (const Ints& text : texts) {
      for (int64_t position = start; position < start + length; ++position) {
        ids.push_back(text[position % std::ssize(text)]);
        positions.push_back(position);
      }
    }
    InputSet inputs{feed(ports_.ids, {batch, length}, ids)};
    if (ports_.positions) inputs.push_back(feed(*ports_.positions, {batch, length}, positions));
    if (ports_.mask) inputs.push_back(feed(*ports_.mask, {batch, start + length}, Ints(batch * (start + length), 1)));
    if (start > 0) return inputs;
    for (const DecoderPorts::Cache& cache : ports_.caches) {
      Ints dims;
      for (const Dim& dim : *graph_.inputs[cache.input]->shape()) dims.push_back(dim.constant().value_or(batch));
      dims.at(cache.lengthAxis) = 0;
      inputs.push_back(feed(cache.input, dims, {}));
    }
    return inputs;
  }

  const Graph& graph_;
  const DecoderPorts& ports_;
  const DecoderStep& step_;
  std::vector<Feedback> feedback_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): every run must write the same text
};

}  // namespace

InputSet sampleText(const Graph& graph, const DecoderPorts& ports, const DecoderStep& step, int64_t tokens) {
  return Sampler(graph, ports, step).write(tokens);
}

}  // namespace onnxslim::quantize
