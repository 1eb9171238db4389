#include <fmt/format.h>

#include <algorithm>

#include "report/cost/html_parts.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace cost {
namespace {

constexpr size_t kLongestInline = 26;
constexpr size_t kLongestTotal = 300;

std::string textCell(std::string_view text, std::string_view hint = {}) {
  if (hint.empty() && text.size() > kLongestInline) hint = text;
  return fmt::format(R"(<td class="text"{}>{}</td>)", hint.empty() ? "" : " title=\"" + escapeHtml(hint) + '"',
                     escapeHtml(text));
}

std::string numberCell(int64_t number, std::string_view text, std::string_view style = {}) {
  return fmt::format(R"(<td data-n="{}"{}>{}</td>)", number, style.empty() ? "" : fmt::format(R"( class="{}")", style),
                     text);
}

std::string countCell(const Count& count, bool isBytes, size_t longestInline = kLongestInline) {
  const std::string text = count == Count() ? "" : escapeHtml(brief(count, isBytes));
  if (count.isNumber()) return fmt::format(R"(<td data-n="{}">{}</td>)", count.value, text);
  if (count.formula.size() <= longestInline) return "<td>" + text + "</td>";
  return "<td><details><summary>formula</summary>" + text + "</details></td>";
}

std::string heading(std::string_view title, bool isText = false) {
  return fmt::format("<th{}><button>{}</button></th>", isText ? R"( class="text")" : "", title);
}

std::string costHeadings() {
  std::string html;
  for (const Column& column : kColumns) html += heading(column.title);
  return html;
}

std::string costCells(const Cost& cost) {
  std::string html;
  for (const Column& column : kColumns) html += countCell(cost.*column.count, column.isBytes);
  return html;
}

std::string change(const Count& before, const Count& after) {
  return fmt::format(R"(<em class="{}">{}</em>)", after.value < before.value ? "good" : "bad",
                     changeText(before, after));
}

std::vector<Total> figuresOf(const AnalyzedModel& model) {
  std::vector<Total> figures{{"Nodes", {model.summary.nodes}}, {"File size", {model.summary.bytes}, true}};
  for (Total& total : totalsOf(model.cost)) figures.push_back(std::move(total));
  return figures;
}

Count figureAt(const std::vector<Total>& figures, size_t index) {
  return index < figures.size() ? figures[index].count : Count{0, {}, true};
}

std::string tiles(Models models) {
  const std::vector<Total> old = figuresOf(models.front());
  const std::vector<Total> now = figuresOf(models.back());
  std::string html;
  for (size_t i = 0; i < now.size(); ++i) {
    const Total& figure = now[i];
    const bool isHeadline = i < 3 || figure.title.starts_with("Peak") || figure.title.starts_with("Traffic");
    if (!isHeadline || !figure.count.isNumber()) continue;
    const auto text = [&](const Count& count) {
      return i == 0 ? std::to_string(count.value) : escapeHtml(brief(count, figure.isBytes));
    };
    html += fmt::format(R"(<div class="tile"><span>{}</span><b>{}</b>)", figure.title, text(figure.count));
    if (const Count before = figureAt(old, i); models.size() > 1 && before.isNumber()) {
      html += before == figure.count
                  ? "<small>unchanged</small>"
                  : fmt::format("<small>was {} {}</small>", text(before), change(before, figure.count));
    }
    html += "</div>";
  }
  return R"(<div class="grid tiles">)" + html + "</div>\n";
}

std::string totals(Models models) {
  const std::vector<Total> old = totalsOf(models.front().cost);
  const std::vector<Total> now = totalsOf(models.back().cost);
  const bool compares = models.size() > 1;
  std::string html =
      R"(<section><h2>Totals</h2><div class="scroll"><table class="totals"><thead><tr><th class="text">Cost</th>)";
  html += compares ? "<th>Before</th><th>After</th><th>Change</th>" : "<th>Total</th>";
  html += "</tr></thead><tbody>";
  const auto cell = [](const Count& count, bool isBytes) {
    return count == Count() ? "<td>0</td>" : countCell(count, isBytes, kLongestTotal);
  };
  for (size_t i = 0; i < now.size(); ++i) {
    const auto& [title, count, isBytes] = now[i];
    html += "<tr>" + textCell(title) + cell(figureAt(old, i), isBytes);
    if (compares) html += cell(count, isBytes) + "<td>" + change(figureAt(old, i), count) + "</td>";
    html += "</tr>\n";
  }
  return html + "</tbody></table></div></section>\n";
}

/// Node counts come from the files, and costs from the last model.
std::string operators(Models models) {
  std::map<std::string, std::array<int64_t, 2>> counts;
  std::map<std::string, Cost> costs;
  for (size_t i = 0; i < models.size(); ++i) {
    for (const auto& [op, count] : models[i].summary.ops) counts[op][i] = static_cast<int64_t>(count);
  }
  for (const OperatorCost& entry : models.back().cost.operators) {
    // A summary counts nodes by type alone. If two domains share a type, the second gets a row of its own.
    const std::string type = shortType(entry.op);
    const std::string& row = counts.contains(entry.op) || costs.contains(type) ? entry.op : type;
    costs[row] = entry.cost;
    if (!counts.contains(row)) counts[row][models.size() - 1] = static_cast<int64_t>(entry.nodes);
  }
  const bool compares = models.size() > 1;
  std::string html = fmt::format(
      R"(<section><h2>Operators</h2>{}<div class="scroll"><table><thead><tr>{}{}{}</tr></thead><tbody>)",
      compares ? "<p>Node counts before and after, and the costs after.</p>" : "", heading("Operator", true),
      compares ? heading("Before") + heading("After") + heading("Change") : heading("Nodes"), costHeadings());
  for (const auto& [op, pair] : counts) {
    const auto [old, now] = pair;
    html += "<tr>" + textCell(op) + numberCell(old, std::to_string(old));
    if (compares) {
      html += numberCell(now, std::to_string(now)) +
              numberCell(now - old, now == old ? "" : fmt::format("{:+}", now - old), now < old ? "good" : "bad");
    }
    html += costCells(costs[op]) + "</tr>\n";
  }
  return html + "</tbody></table></div></section>\n";
}

std::string nodeTable(const CostReport& cost, const char* side) {
  const bool repeats = std::ranges::any_of(cost.nodes, [](const NodeCost& node) { return node.runs != Count{1}; });
  std::string html = fmt::format(R"(<table class="nodes" id="{}" hidden><thead><tr>)", side);
  html += heading("#", true) + heading("Node", true) + heading("Operator", true) + heading("Result", true) +
          (repeats ? heading("Runs") : "") + costHeadings() + heading("Live") +
          (cost.localTraffic ? heading("Chain") : "") + "</tr></thead><tbody>\n";
  int64_t index = 0;
  for (const NodeCost& node : cost.nodes) {
    ++index;
    html += "<tr>" + numberCell(index, std::to_string(index), "text") +
            textCell(node.name, node.scope.empty() ? "" : node.scope + " > " + node.name) +
            textCell(shortType(node.op), node.gap.empty() ? node.op : node.op + ": " + node.gap) +
            textCell(node.shape) + (repeats ? countCell(node.runs, false) : "") + costCells(node.cost) +
            countCell(node.liveBytes, true);
    if (cost.localTraffic)
      html += numberCell(static_cast<int64_t>(node.chain), node.chain > 0 ? std::to_string(node.chain) : "");
    html += "</tr>\n";
  }
  return html + "</tbody></table>\n";
}

std::string nodes(Models models) {
  std::string html = R"(<section><h2>Nodes</h2><div class="controls">)";
  if (models.size() > 1) {
    html +=
        R"(<select id="side" aria-label="Model"><option value="after">After</option><option value="before">Before</option></select>)";
  }
  html +=
      R"(<input id="filter" type="search" placeholder="Filter by name or operator" aria-label="Filter">)"
      R"(<span id="shown"></span><button id="all" hidden>Show all</button><noscript>This table needs JavaScript.</noscript></div><div class="scroll">)";
  for (size_t i = 0; i < models.size(); ++i) html += nodeTable(models[i].cost, sideOf(models, i));
  return html + "</div></section>\n";
}

std::string header(Models models) {
  const auto path = [](const AnalyzedModel& model) {
    return model.summary.path.empty() ? "a result that was not written" : escapeHtml(model.summary.path.string());
  };
  std::string html = "<h1>Cost analysis</h1><p>" + path(models.front());
  if (models.size() > 1) {
    html += " &rarr; " + path(models.back()) +
            R"(<span class="key before">Before</span><span class="key after">After</span>)";
  }
  html += "</p>\n";
  if (models.back().cost.trafficCurve.empty()) html += "<p>The charts need a size for every dim.</p>\n";
  std::string items;
  for (const std::string& remark : remarksOn(models.front().cost, models.back().cost))
    items += "<li>" + escapeHtml(remark) + "</li>";
  return items.empty() ? html : html + R"(<ul class="remarks">)" + items + "</ul>\n";
}

std::string page(Models models) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{} - cost analysis</title><style>{}</style></head><body>
{}{}<div class="grid thirds">{}</div><div class="grid halves">{}{}</div><div class="grid halves">{}</div>
{}<script>{}</script></body></html>
)",
                     escapeHtml(models.back().summary.name), kPageStyle, header(models), tiles(models),
                     operatorCharts(models), trafficChart(models), totals(models), operators(models), nodes(models),
                     kPageScript);
}

}  // namespace

std::string escapeHtml(std::string_view text) {
  std::string html;
  for (const char letter : printable(text)) {
    if (std::string_view("<>&\"'").find(letter) == std::string_view::npos) {
      html += letter;
    } else {
      html += fmt::format("&#{};", static_cast<int>(letter));
    }
  }
  return html;
}

}  // namespace cost

std::string formatCostHtml(const AnalyzedModel& model) { return cost::page({&model, 1}); }

std::string formatCostHtml(const AnalyzedModel& before, const AnalyzedModel& after) {
  return cost::page(std::array{before, after});
}

}  // namespace onnxslim
