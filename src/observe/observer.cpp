#include "observe/observer.hpp"

#include "proto/export.hpp"

namespace onnxslim {

Observer::Observer(Model& model, Watch& watch, Memory memory)
    : observed_(outputNamesOf(*model.graph)), runnable_(exportModel(model, false), watch, memory) {}

Observer::Observer(const Skeleton& model, std::vector<std::string> values, Watch& watch, Memory memory)
    : observed_(std::move(values)), runnable_(withOutputs(model, observed_), watch, memory) {}

std::vector<std::string> outputNamesOf(const Graph& graph) {
  std::vector<std::string> names;
  for (const Port& port : graph.outputPorts) names.push_back(port.name);
  return names;
}

}  // namespace onnxslim
