#include "pipeline/variants.hpp"

#include <algorithm>

#include "target/profile.hpp"

namespace onnxslim {
namespace {

struct VariantSpec {
  std::string_view name;
  std::string_view suffix;
  Precision precision;
  Quantization quantization;
};

const VariantSpec& specOf(Variant variant) {
  static constexpr std::array<VariantSpec, kVariants.size()> kSpecs{{
      {"fp16", "_fp16", Precision::Fp16, Quantization::None},
      {"q8", "_quantized", Precision::Unchanged, Quantization::Q8},
      {"q4", "_q4", Precision::Unchanged, Quantization::Q4},
      {"q4f16", "_q4f16", Precision::Fp16, Quantization::Q4},
      {"int8", "_int8", Precision::Unchanged, Quantization::Int8},
  }};
  return kSpecs.at(static_cast<size_t>(variant));
}

}  // namespace

std::string_view nameOf(Variant variant) { return specOf(variant).name; }

std::filesystem::path variantPath(const std::filesystem::path& result, Variant variant) {
  std::filesystem::path name = result.stem();
  name += specOf(variant).suffix;
  name += result.extension();
  return result.parent_path() / name;
}

std::vector<Variant> variantsOf(const Options& options) {
  std::vector<Variant> variants;
  std::ranges::copy_if(kVariants, std::back_inserter(variants),
                       [&](Variant variant) { return std::ranges::count(options.variants, variant) > 0; });
  return variants;
}

Options optionsFor(Variant variant, Options options) {
  options.precision.type = specOf(variant).precision;
  options.precision.keepIoTypes = true;  // Transformers.js feeds float32 to every variant
  options.quantize.type = specOf(variant).quantization;
  if (variant == Variant::Q8 && profileOf(options.target).loadsWebFolders) options.quantize.type = Quantization::Int8;
  options.quantize.fitSize.reset();
  options.variants.clear();
  return options;
}

std::optional<Variant> variantMadeBy(const Options& options) {
  for (const Variant variant : kVariants) {
    const VariantSpec& spec = specOf(variant);
    if (spec.precision == options.precision.type && spec.quantization == options.quantize.type) return variant;
  }
  return std::nullopt;
}

std::optional<std::filesystem::path> baseOfVariant(const std::filesystem::path& model) {
  const std::string stem = model.stem().string();
  for (const Variant variant : kVariants) {
    const std::string_view suffix = specOf(variant).suffix;
    if (stem.ends_with(suffix))
      return model.parent_path() / (stem.substr(0, stem.size() - suffix.size()) + model.extension().string());
  }
  return std::nullopt;
}

}  // namespace onnxslim
