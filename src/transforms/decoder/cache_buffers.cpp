#include "transforms/decoder/cache_buffers.hpp"

#include <algorithm>

#include "infer/size_check.hpp"
#include "ir/build.hpp"
#include "ir/walks.hpp"
#include "rewrite/dead_code.hpp"

namespace onnxslim {
namespace {

bool areReadOnlyBy(const Graph& graph, const DecoderPorts& ports, std::initializer_list<Op> ops) {
  return std::ranges::all_of(ports.caches, [&](const DecoderPorts::Cache& cache) {
    const Value& past = *graph.inputs[cache.input];
    const bool hasFixedHeads =
        past.fact.hasRank(4) && (*past.shape())[1].isConstant() && (*past.shape())[3].isConstant();
    return hasFixedHeads && std::ranges::all_of(past.uses(), [&](const Use& use) {
             return std::ranges::count(ops, use.node->op) > 0 || startsSizeCheck(*use.node);
           });
  });
}

void replaceShapeOfCache(Model& model, Node& reader, Value& ids, Value& mask) {
  NodeBuilder builder = NodeBuilder::beside(model, reader, "cache");
  const Shape& shape = *reader.input(0)->shape();
  const Values sizes{build::dimOf(builder, &ids, 0), builder.list({shape[1].offset()}),
                     builder.add(Op::Sub, {build::dimOf(builder, &mask, 1), build::dimOf(builder, &ids, 1)}),
                     builder.list({shape[3].offset()})};
  const auto bound = [&](const char* name, int64_t fallback) {
    const int64_t index = reader.intAttribute(name, fallback);
    return sizes.begin() + std::clamp<int64_t>(index < 0 ? index + 4 : index, 0, 4);
  };
  const Values wanted(bound("start", 0), std::max(bound("start", 0), bound("end", 4)));
  replaceAllUses(*reader.output(),
                 wanted.empty() ? *builder.list({}) : *builder.add(Op::Concat, wanted, {{"axis", int64_t{0}}}));
}

/// Much of what was inferred says that some size is that of a cache, which later rules would read there again.
void forgetCacheSizes(Model& model, const DecoderPorts& ports) {
  forEachGraph(*model.graph, [](Graph& graph) { graph.assumptions = {}; });
  for (const Node* node : nodesBelow(*model.graph)) {
    for (Value* output : node->outputs) {
      if (output != nullptr) output->fact = {output->fact.kind, output->fact.type};
    }
  }
  for (const DecoderPorts::Cache& cache : ports.caches)
    model.graph->inputs[cache.input]->fact.shape->at(cache.lengthAxis) = model.newSymbol();
}

}  // namespace

bool takesCacheBuffers(const Graph& graph, const DecoderPorts& ports) {
  return areReadOnlyBy(graph, ports, {Op::MsGroupQueryAttention});
}

bool onlyShapesKeepCacheBuffersOut(const Graph& graph) {
  const std::optional<DecoderPorts> ports = decoderPortsOf(graph);
  return ports && ports->mask && !takesCacheBuffers(graph, *ports) &&
         areReadOnlyBy(graph, *ports, {Op::MsGroupQueryAttention, Op::Shape});
}

Transform measureCacheByMask() {
  return {"measure-cache",
          [](Model& model) {
            const Graph& graph = *model.graph;
            const std::optional<DecoderPorts> ports = decoderPortsOf(graph);
            if (!ports || !ports->mask) return TransformResult();
            for (const DecoderPorts::Cache& cache : ports->caches) {
              for (const Use& use : graph.inputs[cache.input]->uses()) {
                if (use.node->op == Op::Shape && !startsSizeCheck(*use.node))
                  replaceShapeOfCache(model, *use.node, *graph.inputs[ports->ids], *graph.inputs[*ports->mask]);
              }
            }
            eraseDead(model);
            forgetCacheSizes(model, *ports);
            return TransformResult();
          },
          {.facts = true}};
}

}  // namespace onnxslim
