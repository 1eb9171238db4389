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

bool areNamesakes(const Dim& a, const Dim& b) {
  std::map<std::string_view, AtomPtr> firstByName;
  std::map<uint32_t, AtomPtr> namesakes;
  for (const Dim& dim : {a, b}) {
    dim.forEachSymbol([&](const AtomPtr& symbol) {
      if (!symbol->name.empty()) namesakes[symbol->id] = firstByName.emplace(symbol->name, symbol).first->second;
    });
  }
  return withSymbolsReplaced(a, namesakes) == withSymbolsReplaced(b, namesakes);
}

}  // namespace onnxslim
