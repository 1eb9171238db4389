#pragma once

#include "infer/learner.hpp"

namespace onnxslim {

/// Reasoning at one node under further assumptions, which its graph does not learn.
class Supposition {
 public:
  explicit Supposition(Node& node) : learner_(scope_, &assumptionCount_) { scope_.owner = &node; }
  Supposition(const Supposition&) = delete;
  Supposition& operator=(const Supposition&) = delete;
  ~Supposition() = default;

  Learner& prover() { return learner_; }

 private:
  Graph scope_;
  size_t assumptionCount_ = 0;
  Learner learner_;
};

}  // namespace onnxslim
