#include "transforms/opset/versions.hpp"

#include <algorithm>

#include "proto/history.hpp"
#include "proto/signature.hpp"
#include "support/text.hpp"
#include "transforms/opset/changes.hpp"

namespace onnxslim {
namespace {

void runAdapter(const std::optional<Adapter>& adapter, Conversion& c, int version) {
  if (!adapter) throw Unconvertible("there is no conversion to its version " + std::to_string(version));
  if (*adapter != nullptr) (*adapter)(c);
}

void stepBack(Conversion& c, int older) {
  Node& draft = c.node();
  runAdapter(findReverseAdapter(draft.type, draft.version), c, older);
  std::erase_if(draft.attributes, [&](const Attribute& attribute) {
    if (hasAttributeIn(older, draft, attribute.name)) return false;
    if (holdsDefault(draft, attribute)) return true;
    throw Unconvertible("its attribute " + quote(attribute.name) + " needs opset " + std::to_string(draft.version));
  });
  draft.version = older;
}

}  // namespace

void adaptToTarget(Conversion& conversion) {
  Node& draft = conversion.node();
  const std::vector<int> versions = versionsOf(draft.type);
  for (const int newer : versions) {
    if (newer <= draft.version || newer > conversion.target()) continue;
    runAdapter(findAdapter(draft.type, newer), conversion, newer);
    draft.version = newer;
  }
  for (auto older = versions.rbegin(); older != versions.rend() && draft.version > conversion.target(); ++older) {
    if (*older < draft.version) stepBack(conversion, *older);
  }
  if (const std::string lack = whatSignatureLacks(draft); !lack.empty())
    throw Unconvertible("in opset " + std::to_string(conversion.target()) + " it " + lack);
}

}  // namespace onnxslim
