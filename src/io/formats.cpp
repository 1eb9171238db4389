#include "io/formats.hpp"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/field_comparator.h>
#include <google/protobuf/util/message_differencer.h>
#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iomanip>
#include <limits>
#include <sstream>

#include "support/error_context.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

namespace protobuf = google::protobuf;

/// Text is made in memory, and is up to four times as long.
constexpr uint64_t kLargestAsText = uint64_t{256} << 20U;
/// The deepest nesting of messages or brackets. Each subgraph adds three levels: a node, an attribute and a graph.
constexpr int kDeepestText = 3 * kDeepestGraph + 32;

template <typename Part>
void forEachPart(protobuf::Message& message, const std::function<void(Part&)>& visit) {
  if (auto* part = dynamic_cast<Part*>(&message)) visit(*part);
  const protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) forEachPart(*reflection.MutableMessage(&message, field), visit);
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i)
      forEachPart(*reflection.MutableRepeatedMessage(&message, field, i), visit);
  }
}

/// Parsers quote the line at fault, which may hold a whole tensor.
std::string shortened(std::string message) {
  constexpr size_t kEachEnd = 120;
  std::ranges::replace(message, '\n', ' ');
  if (message.size() > 2 * kEachEnd) message.replace(kEachEnd, message.size() - 2 * kEachEnd, " ... ");
  return printable(message);
}

struct FirstParseError : protobuf::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  void AddError(int line, protobuf::io::ColumnNumber, const std::string& cause) override { keep(line, cause); }
#else
  void RecordError(int line, protobuf::io::ColumnNumber, absl::string_view cause) override { keep(line, cause); }
#endif

  void keep(int line, std::string_view cause) {
    if (message.empty()) message = "line " + std::to_string(line + 1) + ": " + std::string(cause);
  }

  std::string message;
};

onnx::ModelProto parseTextProto(const std::string& text) {
  onnx::ModelProto model;
  FirstParseError error;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kDeepestText);
  if (!parser.ParseFromString(text, &model))
    throw Malformed("it is not a model in protobuf's text format: " + shortened(error.message));
  return model;
}

/// libonnx's parser recurses without a limit.
void requireShallow(std::string_view text) {
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '#') at = std::min(text.find('\n', at), text.size());
    if (letter == '"') {
      for (++at; at < text.size() && text[at] != '"';) at += text[at] == '\\' ? 2 : 1;
    }
    if (letter == '(' || letter == '{') ++depth;
    if (letter == ')' || letter == '}') --depth;
    if (depth > kDeepestText) throw Malformed("its brackets are nested too deeply");
  }
}

onnx::ModelProto parseOnnxText(const std::string& text) {
  requireShallow(text);
  onnx::ModelProto model;
  std::string fault;
  try {
    onnx::OnnxParser parser(text);
    if (const auto status = parser.Parse(model); !status.IsOK()) fault = status.ErrorMessage();
    if (fault.empty() && !parser.EndOfInput()) fault = "more text follows the model";
  } catch (const std::logic_error&) {  // from std::stof and similar functions
    fault = "libonnx cannot read one of its numbers";
  } catch (const std::runtime_error& error) {
    fault = error.what();
  }
  if (!fault.empty()) throw Malformed("it is not a model in ONNX's text syntax: " + shortened(fault));
  // From "alpha: float = 2" the parser keeps the integer too, which the checker refuses.
  forEachPart<onnx::AttributeProto>(model, [](onnx::AttributeProto& attribute) {
    if (attribute.type() == onnx::AttributeProto::FLOAT) attribute.clear_i();
  });
  return model;
}

template <typename Element, typename Numbers>
void moveRawData(onnx::TensorProto& tensor, Numbers* numbers) {
  const std::string& raw = tensor.raw_data();
  for (size_t at = 0; at + sizeof(Element) <= raw.size(); at += sizeof(Element)) {
    Element element{};
    std::memcpy(&element, raw.data() + at, sizeof(Element));
    numbers->Add(element);
  }
  tensor.clear_raw_data();
}

/// libonnx prints raw data of only a few types, and always parses into the typed fields.
void spellOut(onnx::TensorProto& tensor) {
  using Stored = onnx::TensorProto;
  switch (tensor.data_type()) {
    case Stored::FLOAT:
    case Stored::COMPLEX64:
      return moveRawData<float>(tensor, tensor.mutable_float_data());
    case Stored::DOUBLE:
    case Stored::COMPLEX128:
      return moveRawData<double>(tensor, tensor.mutable_double_data());
    case Stored::INT64:
      return moveRawData<int64_t>(tensor, tensor.mutable_int64_data());
    case Stored::UINT64:
      return moveRawData<uint64_t>(tensor, tensor.mutable_uint64_data());
    case Stored::UINT32:
      return moveRawData<uint32_t>(tensor, tensor.mutable_uint64_data());
    case Stored::INT32:
      return moveRawData<int32_t>(tensor, tensor.mutable_int32_data());
    case Stored::INT16:
      return moveRawData<int16_t>(tensor, tensor.mutable_int32_data());
    case Stored::INT8:
      return moveRawData<int8_t>(tensor, tensor.mutable_int32_data());
    case Stored::UINT16:
    case Stored::FLOAT16:
    case Stored::BFLOAT16:
      return moveRawData<uint16_t>(tensor, tensor.mutable_int32_data());
    default:
      return moveRawData<uint8_t>(tensor, tensor.mutable_int32_data());
  }
}

/// Notes the first field in which two models differ, as in "graph.node.doc_string".
struct FirstLoss : protobuf::util::MessageDifferencer::Reporter {
  using Steps = std::vector<protobuf::util::MessageDifferencer::SpecificField>;

  void ReportAdded(const protobuf::Message&, const protobuf::Message&, const Steps& steps) override { note(steps); }
  void ReportDeleted(const protobuf::Message&, const protobuf::Message&, const Steps& steps) override { note(steps); }
  void ReportModified(const protobuf::Message&, const protobuf::Message&, const Steps& steps) override { note(steps); }

  void note(const Steps& steps) {
    if (!field.empty()) return;
    for (const auto& step : steps) field += (field.empty() ? "" : ".") + std::string(step.field->name());
  }

  std::string field;
};

/// libonnx parses float16 and other narrow types from their bits, but prints no values for them. So they are printed as
/// int32, with a first dim that marks the type, and that start is then replaced.
std::string printWithAllTypes(onnx::ModelProto model) {
  constexpr int64_t kMark = -9876543210000;
  constexpr std::string_view kMarked = "int32[-9876543210";  // the last three digits are the type
  int digits = std::numeric_limits<float>::max_digits10;
  forEachPart<onnx::TensorProto>(model, [&](onnx::TensorProto& tensor) {
    if (tensor.double_data_size() > 0) digits = std::numeric_limits<double>::max_digits10;
    if (tensor.int32_data_size() == 0) return;
    tensor.add_dims(kMark - tensor.data_type());
    std::ranges::rotate(*tensor.mutable_dims(), tensor.mutable_dims()->end() - 1);
    tensor.set_data_type(onnx::TensorProto::INT32);
  });
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  stream << std::showpoint << std::setprecision(digits) << model << '\n';
  std::string text;
  std::string_view rest = stream.view();
  for (size_t at = rest.find(kMarked); at != std::string_view::npos; at = rest.find(kMarked)) {
    const std::string type(rest.substr(at + kMarked.size(), 4));  // and the comma or bracket after it
    text += rest.substr(0, at);
    text += onnx::PrimitiveTypeNameMap::ToString(std::stoi("0" + type)) + (type.ends_with(',') ? "[" : "");
    rest.remove_prefix(at + kMarked.size() + type.size());
  }
  text += rest;
  return text;
}

/// The syntax has no place for some fields and types, and the printer drops them without a word. So the text is read
/// back and compared.
std::string printOnnxText(onnx::ModelProto& model) {
  forEachPart<onnx::TensorProto>(model, spellOut);
  std::string text = printWithAllTypes(model);
  const std::string advice = "; .textproto and .onnx hold everything";
  onnx::ModelProto readBack;
  try {
    readBack = parseOnnxText(text);
  } catch (const Malformed& fault) {
    throw Malformed("libonnx prints this model as text that it cannot read back (" + std::string(fault.what()) + ")" +
                    advice);
  }
  protobuf::util::DefaultFieldComparator numbers;
  numbers.set_treat_nan_as_equal(true);
  FirstLoss loss;
  protobuf::util::MessageDifferencer differencer;
  differencer.set_message_field_comparison(protobuf::util::MessageDifferencer::EQUIVALENT);
  differencer.set_field_comparator(&numbers);
  differencer.ReportDifferencesTo(&loss);
  if (differencer.Compare(model, readBack)) return text;
  const bool isMetadata =
      loss.field.find("doc_string") != std::string::npos || loss.field.find("metadata_props") != std::string::npos;
  throw Malformed("ONNX's text syntax would lose its " + loss.field +
                  (isMetadata ? ", which --strip-metadata removes" : "") + advice);
}

std::string printAs(Format format, const Rope& rope) {
  if (rope.size() > kLargestAsText)
    throw Malformed("text is limited to models of 256 MiB; use .onnx, or --save-as-external-data");
  std::string bytes(rope.size(), '\0');
  rope.stream([&](uint64_t offset, std::span<const std::byte> piece) {
    std::ranges::copy(piece, reinterpret_cast<std::byte*>(bytes.data()) + offset);
  });
  onnx::ModelProto model;
  if (!model.ParseFromString(std::exchange(bytes, {}))) throw Malformed("its graphs are nested too deeply for text");
  const size_t wholeSize = model.ByteSizeLong();
  model.DiscardUnknownFields();
  if (model.ByteSizeLong() != wholeSize)
    throw Malformed("text would lose the fields that libonnx does not know; use .onnx");
  if (format == Format::OnnxText) return printOnnxText(model);
  if (!protobuf::TextFormat::PrintToString(model, &bytes)) throw Malformed("protobuf cannot print it");
  return bytes;
}

}  // namespace

std::string parseModelText(std::string_view text, Format format) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (text.find('\0') != std::string_view::npos)
    throw Malformed("it holds zero bytes, as UTF-16 does; save it as UTF-8");
  const onnx::ModelProto model =
      format == Format::OnnxText ? parseOnnxText(std::string(text)) : parseTextProto(std::string(text));
  if (model.ByteSizeLong() > INT32_MAX) throw Malformed("the model in it is larger than 2 GB");
  return model.SerializeAsString();
}

Rope inFormatOf(const std::filesystem::path& output, Rope model) {
  const Format format = formatOf(output);
  if (format == Format::Binary) return model;
  return withContext<Malformed>(cannot("write", output), [&] { return Rope{printAs(format, model)}; });
}

}  // namespace onnxslim
