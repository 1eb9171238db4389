#include "samples/own_text.hpp"

#include <algorithm>
#include <cmath>

#include "support/draws.hpp"
#include "tensor/recipes.hpp"
#include "tensor/spill.hpp"
#include "tensor/view.hpp"

namespace onnxslim {
namespace {

int64_t drawToken(std::span<float> logits, std::mt19937& random) {
  const float best = std::ranges::max(logits);
  double total = 0;
  for (float& logit : logits) total += logit = std::exp(logit - best);
  double rest = total * drawFraction(random);
  int64_t token = 0;
  while (token + 1 < std::ssize(logits) && (rest -= logits[token]) >= 0) ++token;
  return token;
}

}  // namespace

Tensor writeTexts(Graph& graph, const DecoderPorts& ports, IsolatedSession& session, int64_t count, int64_t length,
                  std::mt19937& random, const std::function<void(int64_t)>& onToken) {
  std::vector<Feedback> feedback;
  for (const DecoderPorts::Cache& cache : ports.caches)
    feedback.push_back({graph.outputPorts[cache.output].name, graph.inputPorts[cache.input].name});
  Ints tokens(count);
  for (int64_t& token : tokens) token = drawInteger(0, ports.vocabulary - 1, random);
  std::vector<Tensor> columns;
  for (int64_t position = 0; position < length; ++position) {
    onToken(position);
    const Tensor column = Tensor::ofIntegers(DataType::Int64, {count, 1}, tokens);
    try {
      const InputSet inputs = decoderInputs(graph, ports, column, position);
      const Tensor logits = session.run(inputs, {graph.outputPorts[ports.logits].name}, feedback).at(0).at(0);
      if (logits.count() != count * ports.vocabulary) throw RuntimeFailure("its logits have an unusual shape");
      std::vector<float> scores(logits.count());
      decodeFloats(logits.type(), logits.bytes(), scores);
      for (int64_t row = 0; row < count; ++row)
        tokens[row] = drawToken(std::span(scores).subspan(row * ports.vocabulary, ports.vocabulary), random);
    } catch (const RunAborted&) {
      throw;
    } catch (const RuntimeFailure&) {
      if (position < 2) throw;
      break;
    }
    columns.push_back(column);
  }
  return concatenated(columns, 1);
}

InputSet stepAfter(Graph& graph, const DecoderPorts& ports, IsolatedSession& session, const InputSet& prompt) {
  const Tensor& ids = std::ranges::find(prompt, graph.inputPorts[ports.ids].name, &NamedTensor::name)->tensor;
  const int64_t past = ids.dims()[1] - 1;
  const auto tokens = [&](int64_t first, int64_t count) {
    return viewed(ids, View::whole(ids.dims()).sliced(1, first, count));
  };
  std::vector<std::string> names;
  for (const DecoderPorts::Cache& cache : ports.caches) names.push_back(graph.outputPorts[cache.output].name);
  const Outputs caches = session.run(decoderInputs(graph, ports, tokens(0, past), 0), names);
  InputSet inputs = decoderInputs(graph, ports, tokens(past, 1), past);
  for (size_t i = 0; i < caches.size(); ++i)
    inputs.push_back({graph.inputPorts[ports.caches[i].input].name, spilled(caches[i].at(0))});
  return inputs;
}

Tensor drawTexts(const DecoderPorts& ports, int64_t count, int64_t length, std::mt19937& random) {
  Ints tokens(count * length);
  for (int64_t& token : tokens)
    token = static_cast<int64_t>(std::pow(static_cast<double>(ports.vocabulary), drawFraction(random)));
  return Tensor::ofIntegers(DataType::Int64, {count, length}, tokens);
}

}  // namespace onnxslim
