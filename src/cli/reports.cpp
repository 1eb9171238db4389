#include "cli/reports.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "platform/file.hpp"
#include "platform/paths.hpp"
#include "platform/pending_file.hpp"
#include "platform/text_file.hpp"
#include "support/model_names.hpp"
#include "support/text.hpp"

namespace onnxslim::cli {
namespace {

namespace fs = std::filesystem;

bool isCsv(const std::string& path) { return lowerCase(path).ends_with(".csv"); }
bool isHtml(const std::string& path) { return lowerCase(path).ends_with(".html") || lowerCase(path).ends_with(".htm"); }

std::string parseDestination(const std::string& path) {
  if (path.empty()) throw UsageError("the path is empty");
  return path == "/dev/stdout" ? "-" : path;
}

std::string startOf(const fs::path& path) {
  std::string start(size_t{1} << 16U, '\0');
  start.resize(
      static_cast<size_t>(std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)).gcount()));
  return start;
}

/// Models and weights hold zero bytes from their start on, and reports only if they were saved as UTF-16.
bool holdsBinaryData(const fs::path& path) {
  if (!holdsBytes(path)) return false;
  const std::string start = startOf(path);
  return start.find('\0') != std::string::npos && !start.starts_with("\xFF\xFE") && !start.starts_with("\xFE\xFF");
}

/// Other commands of the same step may have written to it.
bool isJobSummary(const fs::path& path) {
  const char* summary = std::getenv("GITHUB_STEP_SUMMARY");
  std::error_code error;
  if (summary != nullptr && (isSamePlace(path, summary) || fs::equivalent(path, summary, error))) return true;
  // In a container or under sudo, the variable is gone, but the file has the name that GitHub gave it.
  return path.filename().string().starts_with("step_summary_") &&
         path.parent_path().filename().string().ends_with("file_commands");
}

bool startsLikeReport(std::string start) {
  // An editor or a shell may have changed the spacing, the line ends or the encoding.
  std::erase_if(start, [](char letter) { return static_cast<unsigned char>(letter) <= ' ' || (letter & 0x80) != 0; });
  const auto has = [&](std::string_view part) { return start.find(part) != std::string::npos; };
  constexpr std::array kStarts{
      R"({"schema":1,"models":[)", "-**Error:**`",    "-**Warning:**`", "###Gates|Result|Gate|",
      "node,op,scope,shape,runs,", "NodeName,OpType,"};
  return std::ranges::any_of(kStarts, [&](const char* text) { return start.starts_with(text); }) ||
         (start.starts_with("###`") && (has("`|Total|Before|After|") || has("`|Total|Value|"))) ||
         (start.starts_with("<!DOCTYPEhtml>") && has("-costanalysis</title>"));
}

/// It finds a JSON report whose keys another tool has sorted.
bool servesAsBaseline(const fs::path& path) {
  try {
    return lowerCase(path.extension().string()) == ".json" && !readBaseline(path).empty();
  } catch (const Error&) {
    return false;
  }
}

bool isNamedAsModelOrData(const fs::path& path) {
  const std::string name = lowerCase(path.filename().string());
  return hasModelExtension(name) || name.ends_with(".onnx.data") || name.ends_with(".onnx_data");
}

std::vector<fs::path> dataFilesIfReadable(const fs::path& model) {
  try {
    return findDataFiles(model);
  } catch (const std::exception&) {
    return {};  // the work on this model will say why
  }
}

/// Whether it is a model on the command line, or a data file that one has or may get.
bool belongsToGivenModel(const std::string& path, const Arguments& arguments) {
  const auto isIt = [&](const fs::path& other) { return isSamePlace(path, other); };
  // Finding a model's data takes as long as reading it, so the usual names of reports are spared that.
  const fs::path target = targetOf(path);
  const bool mayBeData = entryExists(target) && !isNamedAsReport(target);
  return std::ranges::any_of(arguments.paths, [&](const std::string& model) {
    return isIt(model) || std::ranges::any_of(usualDataNames(model), isIt) ||
           (mayBeData && std::ranges::any_of(dataFilesIfReadable(model), isIt));
  });
}

void requireWritable(const std::string& path, const Arguments& arguments) {
  if (isNamedAsModelOrData(path) || isNamedAsModelOrData(targetOf(path)) || holdsBinaryData(path) ||
      belongsToGivenModel(path, arguments)) {
    throw UsageError("a report cannot go to " + quote(path) + ", which is the place of a model or its data");
  }
  std::error_code error;
  if (fs::is_directory(path, error)) throw Error("cannot write " + quote(path) + ": it is a folder");
  requireOnlyReportReplaced(path, arguments);
  const fs::path folder = fs::absolute(path, error).parent_path();
  const bool isYetToBeMade = arguments.paths.size() == 2 && isSamePlace(folder, arguments.paths[1]);
  if (!isYetToBeMade) requireWriteAccess(path);
}

void requireFewModels(const Arguments& arguments) {
  const bool inspects = arguments.command == runInspect;
  size_t models = 0;
  for (const std::string& path : arguments.inputs()) {
    std::error_code error;
    models += fs::is_directory(path, error) ? findModels(path).size() : 1;
  }
  if (models > (inspects && std::ranges::none_of(arguments.reports.costs, isCsv) ? 2 : 1))
    throw UsageError("--report takes one model, or with --inspect and .html two");
}

/// Empty if no model got that far.
std::string costReportOf(const Outcome& outcome, const std::string& path) {
  std::vector<AnalyzedModel> models;
  for (const Report& run : outcome.runs) {
    models.push_back({run.before, *run.before.cost});
    models.push_back({run.after, *run.after.cost});
  }
  for (const ModelSummary& model : outcome.inspected) models.push_back({model, *model.cost});
  if (models.empty()) return {};
  if (isCsv(path)) return formatCostCsv(models.back().cost);
  return models.size() == 1 ? formatCostHtml(models[0]) : formatCostHtml(models[0], models[1]);
}

}  // namespace

void addReportFlags(Flags& flags, Arguments& arguments) {
  ReportPaths& reports = arguments.reports;
  flags.section("REPORTS", {Mode::Inspect});
  flags
      .value("--json", "FILE", "Write the report as JSON; with -, it alone goes to stdout",
             [&](const std::string& path) { reports.json = parseDestination(path); })
      .alsoFor(Mode::Compare);
  flags
      .value("--markdown", "FILE", "Write the tables as Markdown, for a pull request or a job summary",
             [&](const std::string& path) { reports.markdown = parseDestination(path); })
      .alsoFor(Mode::Compare);
  flags.toggle("--analyze", "Count operations, memory and traffic", [&] {
    arguments.cost();
    arguments.showsCost = true;
  });
  flags.amount("--local-memory", "SIZE", "Also estimate the traffic with this much memory on the chip, as in 512KiB",
               [&](const std::string& text) {
                 arguments.cost().localMemory = parseByteSize(text);
                 arguments.showsCost = true;
               });
  flags.value("--report", "FILE.csv|FILE.html", "Write the costs as a row for each node, or as a page with charts",
              [&](const std::string& path) {
                if (!isCsv(path) && !isHtml(path)) throw UsageError(quote(path) + " ends in neither .csv nor .html");
                reports.costs.push_back(path);
                arguments.cost();
              });
  flags.toggle("--explain", "Say why rules declined, and why nodes stayed fp32", arguments.explain);
  flags.toggle("--verbose", "Also print each rule's rewrites and each pass's time", arguments.verbose)
      .alsoFor(Mode::Compare);
  flags.toggle("-q,--quiet", "Print only warnings and errors", arguments.quiet).alsoFor(Mode::Compare);
}

bool isNamedAsReport(const fs::path& path) {
  const std::string extension = lowerCase(path.extension().string());
  return extension == ".json" || extension == ".md" || isCsv(extension) || isHtml(extension);
}

void requireReportsWritable(const Arguments& arguments) {
  const ReportPaths& reports = arguments.reports;
  std::vector<std::string> paths = reports.costs;
  paths.insert(paths.end(), {reports.json, reports.markdown});
  std::erase(paths, "");
  for (const std::string& path : paths) {
    if (std::ranges::count_if(paths, [&](const std::string& other) { return isSamePlace(path, other); }) > 1)
      throw UsageError("two reports cannot both go to " + quote(path));
    if (path != reports.json && isSamePlace(path, arguments.baseline))
      throw UsageError("only --json can replace the baseline " + quote(path));
    if (path != "-") requireWritable(path, arguments);
  }
  if (!reports.costs.empty()) requireFewModels(arguments);
}

void requireOnlyReportReplaced(const fs::path& path, const Arguments& arguments) {
  if (arguments.options.force || !holdsBytes(path) || leadsToDescriptor(path) || isJobSummary(path)) return;
  if (!startsLikeReport(startOf(path)) && !servesAsBaseline(path)) refuseToReplace(path, "it is not an earlier report");
}

void writeTextFile(const fs::path& path, const std::string& text) {
  if (isJobSummary(path)) return appendToTextFile(path, text);
  std::cout << std::flush;  // the path may lead to stdout
  replaceTextFile(path, text);
}

void writeReports(const Arguments& arguments, Outcome& outcome) {
  const auto write = [&](const std::string& path, const std::string& text) {
    try {
      if (path != "-") return writeTextFile(path, text);
      if (!(std::cout << text << std::flush)) throwErrno("cannot write to stdout");
    } catch (const Error& fault) {
      outcome.failures.push_back({Failure::Kind::Input, path, fault.what()});
    }
  };
  const ReportPaths& reports = arguments.reports;
  for (const std::string& path : reports.costs) {
    if (const std::string text = costReportOf(outcome, path); !text.empty()) write(path, text);
  }
  if (!reports.markdown.empty()) write(reports.markdown, formatMarkdown(outcome));
  // Otherwise a second try would pass against the first.
  const bool failed = !outcome.failures.empty() || !std::ranges::all_of(outcome.gates, &GateResult::passed);
  if (failed && isSamePlace(reports.json, arguments.baseline)) {
    outcome.warnings.push_back("the baseline " + quote(arguments.baseline) +
                               " is not replaced by a report of a failure");
  } else if (!reports.json.empty()) {
    write(reports.json, formatJson(outcome));
  }
}

}  // namespace onnxslim::cli
