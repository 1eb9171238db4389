#include "pipeline/json_settings.hpp"

#include <fstream>
#include <sstream>

#include "onnxslim/error.hpp"
#include "platform/pending_file.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

std::string withoutPythonNumbers(std::string text) {
  bool isInString = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\') {
      ++at;
    } else if (text[at] == '"') {
      isInString = !isInString;
    } else if (!isInString) {
      for (const auto& [word, number] :
           {std::pair<std::string_view, std::string_view>("Infinity", "1.7e+308"), {"NaN", "null"}}) {
        if (text.compare(at, word.size(), word) == 0) text.replace(at, word.size(), number);
      }
    }
  }
  return text;
}

}  // namespace

JsonSettings readSettings(const std::filesystem::path& path) {
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return JsonSettings::object();
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  JsonSettings settings = JsonSettings::parse(withoutPythonNumbers(text.str()), nullptr, false, true);
  if (!settings.is_object()) throw Error(quote(path.string()) + " is not a JSON object in UTF-8");
  return settings;
}

void writeSettings(const std::filesystem::path& path, const JsonSettings& settings) {
  const std::string text = settings.dump(2, ' ', false, JsonSettings::error_handler_t::replace) + "\n";
  requireReplaceable(path);
  PendingFile file(path, text.size());
  file.write(0, std::as_bytes(std::span(text)));
  file.publish();
}

}  // namespace onnxslim
