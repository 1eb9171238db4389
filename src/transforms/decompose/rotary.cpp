#include "transforms/decompose/spellings.hpp"

namespace onnxslim::spell {

Values rotaryEmbedding(Decomposer& s) {
  const Node& node = s.node();
  const bool hasHeads = Decomposer::shapeOf(s.input()).size() == 4;
  const int64_t heads = hasHeads ? 1 : node.intAttribute("num_heads", 0);
  if (heads <= 0) throw Unconvertible("it does not say how many heads it has");
  const int64_t size = Decomposer::fixedSizeOf(s.input(), hasHeads ? 3 : 2) / heads;
  const int64_t given = node.intAttribute("rotary_embedding_dim", 0);
  const int64_t turned = given > 0 ? given : size;
  if (turned % 2 != 0 || turned > size) throw Unconvertible("its heads do not split into pairs");

  Value* x = hasHeads ? s.input() : build::reshape(s, s.input(), {0, 0, heads, size});
  const auto part = [&](int64_t start, int64_t end, int64_t step) {
    return s.add(Op::Slice, {x, s.list({start}), s.list({end}), s.list({3}), s.list({step})});
  };
  const auto table = [&](size_t index) {
    Value* rows = node.input(3) != nullptr ? s.add(Op::Gather, {s.input(index), node.input(3)}) : s.input(index);
    return build::unsqueeze(s, rows, {hasHeads ? 1 : 2});
  };

  const bool interleaves = node.intAttribute("interleaved", 0) != 0;
  Value* first = interleaves ? part(0, turned, 2) : part(0, turned / 2, 1);
  Value* second = interleaves ? part(1, turned, 2) : part(turned / 2, turned, 1);
  Value* cosine = table(1);
  Value* sine = table(2);
  Values parts{s.add(Op::Sub, {s.add(Op::Mul, {first, cosine}), s.add(Op::Mul, {second, sine})}),
               s.add(Op::Add, {s.add(Op::Mul, {first, sine}), s.add(Op::Mul, {second, cosine})})};
  if (interleaves) {
    for (Value*& half : parts) half = build::unsqueeze(s, half, {4});
    parts = {build::reshape(s, build::concat(s, parts, 4), {0, 0, 0, turned})};
  }
  if (turned < size) parts.push_back(part(turned, size, 1));
  Value* result = build::concat(s, parts, 3);
  return {hasHeads ? result : build::reshape(s, result, {0, 0, heads * size})};
}

}  // namespace onnxslim::spell
