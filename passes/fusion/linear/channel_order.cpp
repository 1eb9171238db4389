#include <algorithm>

#include "fusion/channel_affine.hpp"
#include "fusion/fusion.hpp"
#include "infer/operands.hpp"
#include "rewrite/size_reads.hpp"
#include "tensor/recipes.hpp"

namespace onnxslim {

Rule fuseChannelOrder() {
  const Capture x, order, reordered, weight;
  const Pattern formula = Conv(Gather(x, constant(order).ofRank(1)).as(reordered), constant(weight), anyOthers());
  return inexact(rule("fuse-channel-order", formula, [=](const Match& match, Patch& patch) {
    const Node& convolution = match.root();
    const Tensor& filters = *match[weight]->constant;
    const Tensor& sources = *match[order]->constant;
    if (axisOf(match.node(reordered), 0) != 1 || filters.rank() < 3 || sources.count() != filters.dims()[1] ||
        !patch.prover().sameShape(*match[x], *match[reordered])) {
      return Verdict::noMatch();
    }
    Ints places(sources.count(), -1);
    int64_t place = 0;
    for (const int64_t source : sources.integers()) {
      if (const auto channel = normalizeAxis(source, places.size())) places[*channel] = place++;
    }
    if (std::ranges::count(places, -1) > 0) return Verdict::decline("a channel is left out");
    if (!onlyDataUse(*match[reordered])) return Verdict::decline("the reordered input is also needed elsewhere");
    if (!mayCopyWeight(*match[weight], convolution))
      return Verdict::decline("the weight is shared, and would be stored twice");
    Values inputs = convolution.inputs();
    inputs[0] = match[x];
    inputs[1] = patch.constant(gathered(filters, 1, places, filters.dims()), match[weight]->name);
    return replaceWith(match, patch.addLike(convolution, inputs).output(), patch);
  }));
}

}  // namespace onnxslim
