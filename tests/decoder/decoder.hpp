#pragma once

#include <fmt/format.h>

#include "cli/command.hpp"

namespace onnxslim::test {

/// One layer with a cache, as exporters spell it, in parts that tests exchange. Four query heads of size 16 share two
/// heads of keys and values.
struct Decoder {
  std::string rotate = R"(
      pf = Cast<to=1>(positions)  pu = Unsqueeze(pf, last)  angles = Mul(pu, VarFrequencies)
      both = Concat<axis=-1>(angles, angles)  c3 = Cos(both)  s3 = Sin(both)
      cos = Unsqueeze(c3, c1)  sin = Unsqueeze(s3, c1)
      ql, qh = Split<axis=3>(q0)  qn = Neg(qh)  qt = Concat<axis=3>(qn, ql)  qa = Mul(q0, cos)  qb = Mul(qt, sin)
      kl, kh = Split<axis=3>(k0)  kn = Neg(kh)  kt = Concat<axis=3>(kn, kl)  ka = Mul(k0, cos)  kb = Mul(kt, sin)
      q = Add(qa, qb)  k = Add(ka, kb))";
  /// From the places of the queries, a column, and of the keys, a row.
  std::string visible = "visible = LessOrEqual(keyPlaces, queryPlaces)";
  std::string bias = R"(
      m4 = Unsqueeze(mask, middle)  real = Cast<to=9>(m4)  keep = And(real, visible)  bias = Where(keep, zero, lowest))";
  std::string scores = "scores = Mul(raw, quarter)";
  std::string weights = "p = Softmax<axis=-1>(masked)";

  std::string text() const {
    return atOpset(17, fmt::format(R"(
      g (int64[B,S] ids, int64[B,T] mask, int64[B,S] positions, float[B,2,P,16] past0key, float[B,2,P,16] past0value,
         float[40,64] Table, float[64,64] Wq, float[64,32] Wk, float[64,32] Wv, float[64,40] Head,
         float[8] VarFrequencies, float[1,4,1,1] Sinks)
        => (float[B,S,40] logits, float[B,2,L,16] present0key, float[B,2,L,16] present0value)
      <int64[4] cut4 = {{0,0,4,16}}, int64[4] cut2 = {{0,0,2,16}}, int64[3] join = {{0,0,64}}, int64[2] middle = {{1,2}},
       int64[1] c0 = {{0}}, int64[1] c1 = {{1}}, int64[1] c2 = {{2}}, int64[1] c3a = {{3}}, int64[1] last = {{-1}},
       int64[5] twice = {{1,1,2,1,1}}, int64[4] all = {{0,4,-1,16}}, int64 i0 = {{0}}, int64 i1 = {{1}}, int64 i2 = {{2}},
       int64 window = {{3}}, float quarter = {{0.03125}}, float cap = {{2}}, float zero = {{0}}, float lowest = {{-3.4028234e38}}>
      {{ x = Gather(Table, ids)  q3 = MatMul(x, Wq)  k3 = MatMul(x, Wk)  v3 = MatMul(x, Wv)
         q4 = Reshape(q3, cut4)  k4 = Reshape(k3, cut2)  v4 = Reshape(v3, cut2)
         q0 = Transpose<perm=[0,2,1,3]>(q4)  k0 = Transpose<perm=[0,2,1,3]>(k4)  v = Transpose<perm=[0,2,1,3]>(v4)
         {}
         present0key = Concat<axis=2>(past0key, k)  present0value = Concat<axis=2>(past0value, v)
         ku = Unsqueeze(present0key, c2)  ke = Expand(ku, twice)  keys = Reshape(ke, all)
         vu = Unsqueeze(present0value, c2)  ve = Expand(vu, twice)  values = Reshape(ve, all)
         pastDims = Shape(past0key)  old = Gather(pastDims, i2)  idDims = Shape(ids)  fresh = Gather(idDims, i1)
         total = Add(old, fresh)  keyPlaces = Range(i0, total, i1)  places = Range(old, total, i1)
         queryPlaces = Unsqueeze(places, c1)
         {}
         {}
         turned = Transpose<perm=[0,1,3,2]>(keys)  raw = MatMul(q, turned)
         {}
         masked = Add(scores, bias)
         {}
         c = MatMul(p, values)  t = Transpose<perm=[0,2,1,3]>(c)  y = Reshape(t, join)  logits = MatMul(y, Head) }})",
                                   rotate, visible, bias, scores, weights));
  }
};

inline const Options kGenAi{.target = Target::OnnxRuntimeGenAi};

}  // namespace onnxslim::test
