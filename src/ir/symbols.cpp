#include "ir/symbols.hpp"

namespace onnxslim {

Dim withSymbolsReplaced(const Dim& dim, const std::map<uint32_t, AtomPtr>& replacements) {
  return dim.mapAtoms([&](const AtomPtr& atom) {
    if (atom->kind == Atom::Kind::Symbol)
      return Dim::of(replacements.contains(atom->id) ? replacements.at(atom->id) : atom);
    std::vector<Dim> operands = atom->operands;
    for (Dim& operand : operands) operand = withSymbolsReplaced(operand, replacements);
    return atom->kind == Atom::Kind::FloorDiv ? floorDiv(operands[0], operands[1])
                                              : combine(atom->kind, std::move(operands));
  });
}

}  // namespace onnxslim
