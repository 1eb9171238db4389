#include "report/baseline.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "onnxslim/gates.hpp"
#include "support/text.hpp"
#include "support/unicode.hpp"

namespace onnxslim {
namespace {

using ParsedJson = nlohmann::json;

ParsedJson parseText(std::string_view bytes) {
  const std::optional<std::string> text = asUtf8(bytes);
  if (!text) throw Error("it is not valid JSON: it is neither UTF-8 nor UTF-16");
  try {
    return ParsedJson::parse(*text, nullptr, true, true);
  } catch (const ParsedJson::exception& fault) {
    const std::string_view what = fault.what();
    const std::string_view cause = what.substr(what.find(' ') + 1);  // after the library's code for it
    throw Error("it is not valid JSON: " + printable(cause.substr(0, cause.find("; last read"))));
  }
}

/// A place in the report, for messages such as "models[1].bytes is missing".
class Field {
 public:
  Field(const ParsedJson& value, std::string place) : value_(&value), place_(std::move(place)) {}

  bool isNull() const { return value_->is_null(); }
  bool isText() const { return value_->is_string(); }
  bool has(const char* key) const { return value_->contains(key) && !value_->at(key).is_null(); }

  Field operator[](const char* key) const {
    const std::string place = place_.empty() ? key : place_ + "." + key;
    if (!value_->contains(key)) throw Error("it is not a report of --json: '" + place + "' is missing");
    return {value_->at(key), place};
  }

  std::vector<Field> items() const {
    require(value_->is_array(), "a list");
    std::vector<Field> fields;
    for (const ParsedJson& item : *value_)
      fields.emplace_back(item, place_ + "[" + std::to_string(fields.size()) + "]");
    return fields;
  }

  std::string text() const {
    require(isText(), "a string");
    return value_->get<std::string>();
  }

  /// Tools that pass a report on may write 12 as 12.0.
  uint64_t count() const {
    if (value_->is_number_unsigned()) return value_->get<uint64_t>();
    const double number = value_->is_number() ? value_->get<double>() : -1;
    require(number >= 0 && number <= 0x1p53 && number == std::floor(number), "a whole number");
    return static_cast<uint64_t>(number);
  }

  std::map<std::string, uint64_t> counts() const {
    require(value_->is_object(), "an object");
    std::map<std::string, uint64_t> result;
    for (const auto& [key, item] : value_->items()) result[key] = Field(item, place_ + "." + key).count();
    return result;
  }

 private:
  void require(bool holds, const std::string& kind) const {
    if (!holds) throw Error(quote(place_) + " is not " + kind);
  }

  const ParsedJson* value_;
  std::string place_;
};

std::vector<PortSummary> portsOf(const Field& list) {
  std::vector<PortSummary> ports;
  for (const Field& item : list.items()) {
    PortSummary& port = ports.emplace_back(item["name"].text(), item["type"].text());
    if (!item.has("shape")) continue;
    port.shape.emplace();
    for (const Field& axis : item["shape"].items()) {
      if (axis.isNull() || axis.isText()) {
        port.shape->emplace_back(axis.isNull() ? "" : axis.text());
      } else {
        port.shape->emplace_back(static_cast<int64_t>(axis.count()));
      }
    }
  }
  return ports;
}

ModelSummary modelOf(const Field& entry) {
  ModelSummary model;
  if (entry.has("path")) model.path = entry["path"].text();
  model.name = entry.has("name") ? entry["name"].text() : model.path.filename().string();
  model.isVariant = entry.has("role") && entry["role"].text() == "variant";
  model.bytes = entry["bytes"].count();
  model.nodes = entry["nodes"].count();
  model.ops = entry["ops"].counts();
  model.inputs = portsOf(entry["inputs"]);
  model.outputs = portsOf(entry["outputs"]);
  return model;
}

}  // namespace

bool startsLikeJson(std::string_view start) {
  using std::string_view_literals::operator""sv;
  const size_t first = start.find_first_not_of(" \t\r\n\0\xEF\xBB\xBF\xFE\xFF"sv);  // with UTF-16's zeros and all marks
  return first != std::string_view::npos && first == start.find_first_of("{[/");    // the last starts a comment
}

std::string asReported(const std::string& name) {
  return ParsedJson::parse(ParsedJson(name).dump(-1, ' ', true, ParsedJson::error_handler_t::replace))
      .get<std::string>();
}

std::vector<ModelSummary> parseBaseline(std::string_view report) {
  if (report.empty()) throw Error("it is empty");
  const ParsedJson json = parseText(report);
  const Field root(json, "");
  const uint64_t schema = root["schema"].count();
  if (schema == 0) throw Error("there is no schema 0");
  if (schema > kReportSchema) {
    throw Error("it has schema " + std::to_string(schema) + ", and this release reads only up to " +
                std::to_string(kReportSchema) + "; use a newer onnxslim-cpp, or make the report again");
  }
  std::vector<ModelSummary> models;
  for (const Field& entry : root["models"].items()) {
    if (!entry.has("role") || entry["role"].text() != "before") models.push_back(modelOf(entry));
    if (entry.has("variants")) std::ranges::transform(entry["variants"].items(), std::back_inserter(models), modelOf);
  }
  if (models.empty()) throw Error("it lists no models");
  return models;
}

}  // namespace onnxslim
