#pragma once

#include "transforms/precision/sites.hpp"

namespace onnxslim::precision {

/// Gives the sites that `changes` marks their new type, converts their weights, and puts a Cast wherever the two types
/// meet. With `rounds`, each result that changes is still rounded to its old type. Returns how many Casts it added.
size_t retype(Model& model, const Sites& sites, const std::vector<bool>& changes, bool rounds = false);

/// Whether the attribute says that its node gives this type, as `to` and `dtype` do.
bool namesResultType(const Attribute& attribute, DataType type);

}  // namespace onnxslim::precision
