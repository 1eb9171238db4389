#include "samples/decoder_limits.hpp"

#include <algorithm>

namespace onnxslim {
namespace {

/// Null if the model has no such input, or the set leaves it out.
template <typename Set>
auto* tensorFor(Set& inputs, const Graph& graph, std::optional<size_t> input) {
  const auto found =
      input ? std::ranges::find(inputs, graph.inputPorts[*input].name, &NamedTensor::name) : inputs.end();
  return found != inputs.end() ? &found->tensor : nullptr;
}

int64_t leftPaddingOf(std::span<const double> row) {
  return std::ranges::find_if(row, [](double flag) { return flag != 0; }) - row.begin();
}

/// For a tensor whose first axis is the batch.
void blankTokens(Tensor& tensor, size_t tokenAxis,
                 const std::function<bool(int64_t sequence, int64_t fromEnd)>& isBlank) {
  if (tensor.rank() <= tokenAxis || tensor.count() == 0 || !isFloat(tensor.type())) return;
  const Ints& dims = tensor.dims();
  const int64_t run = elementCount(std::span(dims).subspan(tokenAxis + 1)).value();
  const auto runBytes = static_cast<int64_t>(run * bytesOf(tensor.type()));
  const int64_t runs = tensor.count() / run;
  Bytes bytes = tensor.bytes();
  for (int64_t i = 0; i < runs; ++i) {
    if (isBlank(i / (runs / dims[0]), dims[tokenAxis] - i % dims[tokenAxis]))
      std::fill_n(bytes.begin() + i * runBytes, runBytes, std::byte());
  }
  tensor = {tensor.type(), dims, ownBytes(std::move(bytes))};
}

}  // namespace

bool DecoderLimits::fit(InputSet& inputs, const GivenInputs& given) const {
  const auto isGenerated = [&](std::optional<size_t> input) {
    const auto found = given.find(graph_.inputPorts[input.value()].name);
    return found == given.end() || !found->second.tensor;
  };
  const Tensor* ids = tensorFor(inputs, graph_, ports_.ids);
  const Tensor* cache = tensorFor(inputs, graph_, ports_.caches[0].input);
  if (ids == nullptr || cache == nullptr) return true;
  const int64_t batch = ids->dims().at(0);
  const int64_t length = ids->dims().at(1);
  const int64_t past = cache->dims().at(ports_.caches[0].lengthAxis);
  Tensor* mask = tensorFor(inputs, graph_, ports_.mask);
  if ((batch > 1 && length > 1 && past > 0) || (mask != nullptr && mask->dims() != Ints{batch, past + length}))
    return false;

  std::vector<double> flags = mask != nullptr ? mask->numbers() : std::vector<double>(batch * (past + length), 1);
  if (mask != nullptr && past > 0 && isGenerated(ports_.mask)) {  // after left padding, a cache must be the model's own
    for (int64_t row = 0; row < batch; ++row) flags[row * (past + length)] = 1;
    *mask = Tensor::ofNumbers(mask->type(), mask->dims(), flags);
  }
  Tensor* positions = tensorFor(inputs, graph_, ports_.positions);
  if (positions == nullptr || past > 0 || !isGenerated(ports_.positions) || positions->dims() != ids->dims())
    return true;
  Ints counted;
  for (int64_t row = 0; row < batch; ++row) {
    const int64_t padding = leftPaddingOf(std::span(flags).subspan(row * length, length));
    for (int64_t place = 0; place < length; ++place) counted.push_back(std::max<int64_t>(place - padding, 0));
  }
  *positions = Tensor::ofIntegers(positions->type(), ids->dims(), counted);
  return true;
}

void DecoderLimits::blank(const InputSet& inputs, Outputs& outputs) const {
  const Tensor* mask = tensorFor(inputs, graph_, ports_.mask);
  if (mask == nullptr || mask->count() == 0) return;
  const std::vector<double> flags = mask->numbers();
  const int64_t total = mask->dims().at(1);
  const auto isPadding = [&](int64_t sequence, int64_t fromEnd) {
    return sequence < mask->dims()[0] && fromEnd <= total && flags[(sequence + 1) * total - fromEnd] == 0;
  };
  for (Tensor& logits : outputs.at(ports_.logits)) blankTokens(logits, 1, isPadding);
  for (const DecoderPorts::Cache& cache : ports_.caches) {
    for (Tensor& present : outputs.at(cache.output)) {
      blankTokens(present, cache.lengthAxis, [&](int64_t sequence, int64_t fromEnd) {
        return isPadding(sequence, fromEnd) || isPadding(sequence, total);
      });
    }
  }
}

}  // namespace onnxslim
