#include "pipeline/run_passes.hpp"

#include "ir/text.hpp"
#include "pipeline/pass_manager.hpp"

namespace onnxslim {

void runPasses(Model& model, const Options& options, Report& report, Stopwatch& stopwatch, Rewriter::Gate gate) {
  const Settings settings{options.target == Target::OnnxRuntime, options.sizeThreshold};
  PassManager manager(model, settings, stopwatch, std::move(gate));
  manager.verifies |= options.verifyPasses;
  const std::vector<Phase> phases = makePhases();
  if (options.opset && options.opset != model.opset()) {
    manager.run(std::vector<Phase>{phases.front()});  // a node that folds away need not be convertible
    if (const auto obstacle = manager.raiseOpset(*options.opset)) {
      throw Error("cannot raise " + quote(report.before.path.native()) + " to opset " + std::to_string(*options.opset) +
                  ": " + *obstacle);
    }
  }
  manager.run(phases);
  manager.fillIn(report);
}

}  // namespace onnxslim
