#include "samples/decoder_inputs.hpp"

#include "infer/prover.hpp"

namespace onnxslim {

InputSet decoderInputs(Graph& graph, const DecoderPorts& ports, const Tensor& ids, int64_t past) {
  const int64_t batch = ids.dims().at(0);
  const int64_t length = ids.dims().at(1);
  InputSet inputs;
  const auto feed = [&](size_t input, Ints dims, const std::vector<double>& numbers) {
    const Port& port = graph.inputPorts[input];
    inputs.push_back({port.name, Tensor::ofNumbers(port.declared.type, std::move(dims), numbers)});
  };
  feed(ports.ids, ids.dims(), ids.numbers());
  std::vector<double> positions;
  for (int64_t i = 0; i < batch * length; ++i) positions.push_back(static_cast<double>(past + i % length));
  if (ports.positions) feed(*ports.positions, ids.dims(), positions);
  if (ports.mask) feed(*ports.mask, {batch, past + length}, std::vector<double>(batch * (past + length), 1));
  if (past > 0) return inputs;
  const Prover prover(graph);
  for (const DecoderPorts::Cache& cache : ports.caches) {
    Ints dims;
    for (const Dim& dim : *graph.inputs[cache.input]->shape())
      dims.push_back(prover.resolve(dim).constant().value_or(batch));
    dims.at(cache.lengthAxis) = 0;
    feed(cache.input, dims, {});
  }
  return inputs;
}

}  // namespace onnxslim
