#pragma once

#include "transforms/decompose/decomposer.hpp"
#include "transforms/opset/kernels.hpp"

namespace onnxslim {

/// Expresses single nodes in one opset, with operators that one target takes. The model's facts must be up to date, and
/// stay so. Both functions throw Unconvertible, with a reason that does not name the node.
class Translator {
 public:
  Translator(Model& model, int opset, const Profile& target)
      : model_(model), opset_(opset), target_(target), calls_(model), inference_(model) {}

  /// Gives the node the version that the opset has, or else spells it out. After a failure the model is of no use.
  void convert(Node& node);
  /// Puts simpler nodes in its place. After a failure the model is as it was.
  void spellOut(Node& node);

 private:
  using Spelling = Values (*)(Decomposer&);

  void respell(Node& node, Spelling spelling);
  bool tryInWiderType(Node& node);
  /// The attached nodes that were made since the model had this many.
  std::vector<Node*> nodesSince(size_t count) const;
  void inferSince(size_t count);
  void changeVersion(Node& node, int opset);
  void decompose(Node& node, Spelling spelling);
  void foldTrivial(Node& node);
  void fitSince(size_t count);
  void requireKernel(Node& node);

  Model& model_;
  int opset_;
  const Profile& target_;
  CallSites calls_;
  Inference inference_;
  Kernels kernels_;
  /// The operators that are being spelled out, outermost first.
  std::vector<std::string> underWay_;
  /// Whether ONNX Runtime runs the node of the model that is being translated.
  bool ranBefore_ = false;
  int depth_ = 0;
};

}  // namespace onnxslim
