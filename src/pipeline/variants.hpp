#pragma once

#include "onnxslim/onnxslim.hpp"

namespace onnxslim {

/// The variants that the options ask for, each once, and in the order of `kVariants`.
std::vector<Variant> variantsOf(const Options& options);

/// The options of a run whose result would be this variant.
Options optionsFor(Variant variant, Options options);

/// The variant whose lossy steps the options ask for.
std::optional<Variant> variantMadeBy(const Options& options);

/// The model that this one would be a variant of, going by its name. Nothing if the name is not that of a variant.
std::optional<std::filesystem::path> baseOfVariant(const std::filesystem::path& model);

}  // namespace onnxslim
