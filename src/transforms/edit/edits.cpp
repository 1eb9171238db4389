#include <algorithm>
#include <set>

#include "infer/inference.hpp"
#include "onnxslim/error.hpp"
#include "proto/annotations.hpp"
#include "rewrite/dead_code.hpp"
#include "support/nearest_names.hpp"
#include "support/text.hpp"
#include "support/wording.hpp"
#include "transforms/edit/edit_steps.hpp"
#include "transforms/edit/inline.hpp"
#include "transforms/edit/shape_fit.hpp"

namespace onnxslim {
namespace {

using Axes = std::vector<DeclaredType::Axis>;

void forEachAxis(std::vector<Port>& ports, const std::function<void(Port&, DeclaredType::Axis&)>& visit) {
  for (Port& port : ports) {
    if (!port.declared.axes) continue;
    for (DeclaredType::Axis& axis : *port.declared.axes) visit(port, axis);
  }
}

/// The name that an input gives this dim, or an empty one.
std::string inputNameOf(const Dim& dim, const Graph& main) {
  for (size_t i = 0; i < main.inputs.size(); ++i) {
    const auto& axes = main.inputPorts[i].declared.axes;
    const Shape* shape = main.inputs[i]->shape();
    for (size_t axis = 0; axes && shape != nullptr && axis < axes->size(); ++axis) {
      if (shape->at(axis) == dim && !(*axes)[axis].name.empty()) return (*axes)[axis].name;
    }
  }
  return {};
}

/// Declares the outputs' dims as far as the facts say more than they do.
void sharpenOutputs(Graph& main) {
  for (size_t i = 0; i < main.outputPorts.size(); ++i) {
    const Shape* shape = main.outputs()[i]->shape();
    DeclaredType& declared = main.outputPorts[i].declared;
    if (shape == nullptr || declared.kind != Fact::Kind::Tensor) continue;
    if (!declared.axes || declared.axes->size() != shape->size()) declared.axes.emplace(shape->size());
    for (size_t axis = 0; axis < shape->size(); ++axis) {
      DeclaredType::Axis& stated = (*declared.axes)[axis];
      if (const auto size = (*shape)[axis].constant()) stated = {*size};
      if (stated.size < 0 && stated.name.empty()) stated.name = inputNameOf((*shape)[axis], main);
    }
  }
}

void dropUnusedInputs(Graph& main, Notes& notes) {
  std::vector<std::string> dropped;
  Values inputs;
  std::vector<Port> ports;
  for (size_t i = 0; i < main.inputs.size(); ++i) {
    if (main.inputs[i]->uses().empty() && !main.inputs[i]->pinned) {
      dropped.push_back(main.inputPorts[i].name);
      continue;
    }
    inputs.push_back(main.inputs[i]);
    ports.push_back(std::move(main.inputPorts[i]));
  }
  main.inputs = std::move(inputs);
  main.inputPorts = std::move(ports);
  if (!dropped.empty()) notes.push_back("Inputs that nothing reads are removed: " + quotedListOf(dropped) + ".");
}

/// Applies new shapes and sizes to the inputs, which a cut may replace in between.
class Resizer {
 public:
  Resizer(Model& model, const Edits& edits) : model_(model), edits_(edits) {}

  /// Changes to fixed dims wait for `applyToFixedDims`.
  void apply() {
    for (Port& port : model_.graph->inputPorts) {
      inputNames_.insert(port.name);
      for (const InputShape& shape : edits_.inputShapes) {
        if (shape.name == port.name && reshaped_.insert(&shape).second) reshape(port, shape);
      }
    }
    forEachAxis(model_.graph->inputPorts, [&](const Port& port, DeclaredType::Axis& axis) {
      if (axis.size >= 0 || axis.name.empty()) return;
      dimNames_.insert(axis.name);
      for (const DimSize& dim : edits_.dims) {
        if (dim.name == axis.name) set(port, axis, {dim.size});
      }
    });
    dropStaleDims();
  }

  /// Also makes sure that the graph takes its new shapes.
  void applyToFixedDims(TransformResult& result) {
    const std::vector<DimChange> changes = postponedChanges();
    if (changes.empty()) return requireShapesFit(model_);
    const ModelClone original = model_.clone();
    const bool isProven = changeFixedDims(model_, changes, result);
    widens_ = true;
    dropStaleDims();
    requireShapesFit(model_);
    requireFreeDims(model_, changes);
    sharpenOutputs(*model_.graph);
    if (!isProven) requireRunning(model_, *original.model, changes, result);
  }

  /// The new inputs were given the shapes that follow from the old sizes.
  void requireResizedInputsKept() const {
    for (const auto& [name, axis, wanted] : postponed_) {
      if (std::ranges::count(model_.graph->inputPorts, name, &Port::name) == 0)
        throw Error("the input " + quote(name) + " is cut off, so give the new shapes for the new inputs");
    }
  }

  void requireAllUsed() const {
    const auto require = [](const std::set<std::string>& known, const std::string& name, const std::string& fault) {
      if (known.contains(name)) return;
      throw Error(fault + quote(name) + didYouMean(name, std::vector(known.begin(), known.end())));
    };
    for (const InputShape& shape : edits_.inputShapes) require(inputNames_, shape.name, "it has no input named ");
    for (const DimSize& dim : edits_.dims) require(dimNames_, dim.name, "no input has a dim named ");
  }

 private:
  void reshape(Port& port, const InputShape& shape) {
    if (port.declared.kind != Fact::Kind::Tensor) throw Error("the input " + quote(port.name) + " is not a tensor");
    Axes& axes = port.declared.axes ? *port.declared.axes : port.declared.axes.emplace(shape.dims.size());
    if (axes.size() != shape.dims.size()) {
      throw Error("the input " + quote(port.name) + " has " + std::to_string(axes.size()) + " dims, not " +
                  std::to_string(shape.dims.size()));
    }
    for (size_t i = 0; i < axes.size(); ++i) {
      const auto* name = std::get_if<std::string>(&shape.dims[i]);
      const int64_t size = name != nullptr ? -1 : std::max<int64_t>(std::get<int64_t>(shape.dims[i]), -1);
      if (name == nullptr && size == axes[i].size) continue;
      DeclaredType::Axis wanted{size, name != nullptr ? *name : ""};
      if (axes[i].size >= 0 && !port.fallback) {
        postponed_.emplace_back(port.name, i, withGivenSize(wanted));
      } else {
        set(port, axes[i], std::move(wanted));
      }
    }
  }

  DeclaredType::Axis withGivenSize(const DeclaredType::Axis& axis) {
    if (axis.name.empty()) return axis;
    dimNames_.insert(axis.name);
    const auto given = std::ranges::find(edits_.dims, axis.name, &DimSize::name);
    return given != edits_.dims.end() ? DeclaredType::Axis{given->size} : axis;
  }

  /// For the inputs that are still there, in their order.
  std::vector<DimChange> postponedChanges() const {
    std::vector<DimChange> changes;
    const std::vector<Port>& ports = model_.graph->inputPorts;
    for (size_t input = 0; input < ports.size(); ++input) {
      for (const auto& [name, axis, wanted] : postponed_) {
        if (name != ports[input].name) continue;
        const int64_t oldSize = ports[input].declared.axes.value()[axis].size;
        if (oldSize != wanted.size) changes.push_back({input, axis, oldSize, wanted});
      }
    }
    return changes;
  }

  void set(const Port& port, DeclaredType::Axis& axis, DeclaredType::Axis wanted) {
    if (axis == wanted) return;
    if (port.fallback) throw Error("the input " + quote(port.name) + " has a default value, so its shape stays");
    if (!axis.name.empty()) dimNames_.insert(*staleNames_.insert(axis.name).first);
    widens_ |= axis.size >= 0 || wanted.size < 0;
    axis = std::move(wanted);
  }

  /// Fixing a dynamic dim leaves the sizes that the file states true. Any other change may not.
  void dropStaleDims() {
    if (widens_) clearInnerDims(model_);
    forEachAxis(model_.graph->outputPorts, [&](const Port&, DeclaredType::Axis& axis) {
      if (staleNames_.contains(axis.name) || (widens_ && axis.size >= 0)) axis = {};
    });
    staleNames_.clear();
    widens_ = false;
  }

  Model& model_;
  const Edits& edits_;
  /// By the input's name and the axis.
  std::vector<std::tuple<std::string, size_t, DeclaredType::Axis>> postponed_;
  std::set<const InputShape*> reshaped_;
  std::set<std::string> inputNames_;
  std::set<std::string> dimNames_;
  std::set<std::string> staleNames_;
  bool widens_ = false;
};

template <typename Edit>
void requireConsistent(const std::vector<Edit>& edits) {
  for (const Edit& edit : edits) {
    if (*std::ranges::find(edits, edit.name, &Edit::name) != edit) throw Error(quote(edit.name) + " is given twice");
  }
}

bool cuts(const Edits& edits) { return !edits.inputs.empty() || !edits.outputs.empty(); }

bool resizes(const Edits& edits) { return !edits.inputShapes.empty() || !edits.dims.empty(); }

void cut(Model& model, const Edits& edits, Notes& notes) {
  completeFacts(model);
  sharpenOutputs(*model.graph);
  cutGraph(model, edits.inputs, edits.outputs);
  forgetFacts(model);
  dropUnusedInputs(*model.graph, notes);
  std::vector<std::string> kept;
  for (const Port& port : model.graph->inputPorts) {
    if (std::ranges::count(edits.inputs, port.name, &Endpoint::name) == 0) kept.push_back(port.name);
  }
  if (!edits.inputs.empty() && !kept.empty()) notes.push_back("The outputs still need " + quotedListOf(kept) + ".");
}

void noteUnknownRanks(const Graph& main, const Edits& edits, Notes& notes) {
  for (const auto& [ports, endpoints] :
       {std::pair(&main.inputPorts, &edits.inputs), std::pair(&main.outputPorts, &edits.outputs)}) {
    for (const Port& port : *ports) {
      const bool isNew = std::ranges::count(*endpoints, port.name, &Endpoint::name) > 0;
      if (!isNew || port.declared.kind != Fact::Kind::Tensor || port.declared.axes) continue;
      notes.push_back("The rank of " + quote(port.name) + " is unknown, so it is declared without a shape.");
    }
  }
}

TransformResult changeInterface(Model& model, const Edits& edits) {
  TransformResult result;
  requireConsistent(edits.inputShapes);
  requireConsistent(edits.dims);
  requireConsistent(edits.fixedInputs);
  requireConsistent(edits.renames);
  Resizer resizer(model, edits);
  resizer.apply();
  if (cuts(edits)) {
    cut(model, edits, result.notes);
    if (!edits.inputs.empty()) resizer.requireResizedInputsKept();
    resizer.apply();
  }
  resizer.requireAllUsed();
  // Before the other inputs get their batch, so that a fixed one is repeated like any constant.
  fixInputs(model, edits.fixedInputs);
  if (resizes(edits)) resizer.applyToFixedDims(result);
  renamePorts(model, edits.renames);
  return result;
}

TransformResult sizeOutputs(Model& model) {
  sharpenOutputs(*model.graph);
  return {};
}

TransformResult removeUnusedInputs(Model& model) {
  TransformResult result;
  eraseDead(model);
  dropUnusedInputs(*model.graph, result.notes);
  return result;
}

TransformResult declareOutputs(Model& model, const Edits& edits) {
  TransformResult result;
  sharpenOutputs(*model.graph);
  noteUnknownRanks(*model.graph, edits, result.notes);
  return result;
}

}  // namespace

bool changesInterface(const Edits& edits) {
  return cuts(edits) || resizes(edits) || !edits.fixedInputs.empty() || !edits.renames.empty() || edits.imageInput;
}

std::vector<Transform> editsBeforePasses(const Edits& edits) {
  std::vector<Transform> transforms;
  if (changesInterface(edits)) {
    transforms.push_back(
        {"change-interface", [&edits](Model& model) { return changeInterface(model, edits); }, {}, true});
    if (edits.imageInput) {
      transforms.push_back({"image-input",
                            [&edits](Model& model) { return takePictureBytes(model, *edits.imageInput); },
                            {.facts = true},
                            true});
    }
    transforms.push_back({"size-outputs", sizeOutputs, {.facts = true}, true});
  }
  if (edits.inlineFunctions) transforms.push_back(inlineFunctions());
  return transforms;
}

std::vector<Transform> editsAfterPasses(const Edits& edits) {
  std::vector<Transform> transforms;
  if (edits.dropUnusedInputs) transforms.emplace_back("drop-unused-inputs", removeUnusedInputs);
  if (changesInterface(edits)) {
    transforms.emplace_back("declare-outputs", [&edits](Model& model) { return declareOutputs(model, edits); });
  }
  return transforms;
}

}  // namespace onnxslim
