#include "fusion/fusion.hpp"
#include "rewrite/pattern.hpp"

namespace onnxslim {

using namespace pattern;  // NOLINT(google-build-using-namespace): formulas read as written
using enum Var;

Rule fuseMish() {
  return {"fuse-mish", {Op::Mul}, [](Node& node, Patch& patch) {
            static const Pattern kMish = Mul(X, Tanh(Softplus(X)));
            const auto found = match(kMish, node.output());
            if (!found) return Verdict::noMatch();
            patch.swallow(found->nodes);
            return replaceWith(node, patch.add(Op::Mish, {(*found)[X]}), patch);
          }};
}

}  // namespace onnxslim
