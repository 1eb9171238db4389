#include <nlohmann/json.hpp>

#include "report/cost/columns.hpp"

namespace onnxslim {
namespace {

using Json = nlohmann::ordered_json;

Json jsonOf(const Count& count) { return count.isNumber() ? Json(count.value) : Json(count.formula); }

}  // namespace

std::string formatCostJson(const CostReport& cost) {
  Json json;
  bool partial = cost.trafficBytes.partial || cost.peakActivationBytes.partial;
  for (size_t i = 0; i < cost::kComputeColumns; ++i) {
    const Count& count = cost.total.*cost::kColumns[i].count;
    json[cost::kColumns[i].key] = jsonOf(count);
    partial |= count.partial;
  }
  json["traffic_bytes"] = cost.localTraffic ? Json(cost.localTraffic->bytes) : jsonOf(cost.trafficBytes);
  json["peak_activation_bytes"] = jsonOf(cost.peakActivationBytes);
  json["local_memory_bytes"] = cost.localTraffic ? cost.localTraffic->localMemory : 0;
  json["traffic_bytes_without_local_memory"] = jsonOf(cost.trafficBytes);
  json["weight_bytes"] = jsonOf(cost.modelWeightBytes);
  json["input_bytes"] = jsonOf(cost.modelInputBytes);
  json["output_bytes"] = jsonOf(cost.modelOutputBytes);
  json["complete"] = !partial;
  json["no_cost_model"] = cost.unmodelled;
  json["unknown_shapes"] = cost.unshaped;
  json["free_dims"] = cost.freeDims;
  json["notes"] = cost.notes;
  Json& operators = json["operators"] = Json::object();
  for (const OperatorCost& entry : cost.operators) {
    Json& row = operators[entry.op] = {{"nodes", entry.nodes}};
    for (const cost::Column& column : cost::kColumns) {
      const Count& count = entry.cost.*column.count;
      row[column.key] = count == Count{0, {}, true} ? Json() : jsonOf(count);
    }
  }
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace onnxslim
