#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/cost/html_parts.hpp"
#include "report/text_table.hpp"

namespace onnxslim::cost {
namespace {

using Measure = Count (*)(const Cost&);

Count sumOf(const Cost& cost, size_t first, size_t end) {
  Count sum;
  for (size_t i = first; i < end; ++i) {
    const Count& count = cost.*kColumns[i].count;
    sum.value += count.value;
    sum.partial |= count.partial;
    if (!count.isNumber()) sum.formula = count.formula;
  }
  return sum;
}

/// A pair of bars for each of the largest operators, and one for the rest.
std::string barChart(Models models, std::string_view title, Measure measure, bool isBytes) {
  constexpr size_t kMostBars = 8;
  using Row = std::pair<std::string, std::array<uint64_t, 2>>;
  std::map<std::string, std::array<uint64_t, 2>> amounts;
  for (size_t i = 0; i < models.size(); ++i) {
    for (const OperatorCost& entry : models[i].cost.operators) {
      const Count count = measure(entry.cost);
      if (!count.isNumber()) return {};
      if (count.value > 0) amounts[entry.op][i] = count.value;
    }
  }
  if (amounts.empty()) return {};
  const auto larger = [](const Row& row) { return std::ranges::max(row.second); };
  std::vector<Row> rows(amounts.begin(), amounts.end());
  std::ranges::stable_sort(rows, std::greater(), larger);
  for (; rows.size() > kMostBars; rows.pop_back()) {
    rows[kMostBars - 1].first = "All others";
    for (size_t i = 0; i < models.size(); ++i) rows[kMostBars - 1].second[i] += rows.back().second[i];
  }
  const auto longest = static_cast<double>(larger(std::ranges::max(rows, {}, larger)));
  std::string html = fmt::format(R"(<section><h2>{}</h2><div class="bars">)", title);
  for (const auto& [op, values] : rows) {
    html += fmt::format(R"(<span title="{}">{}</span><div>)", escapeHtml(op), escapeHtml(shortType(op)));
    for (size_t i = 0; i < models.size(); ++i) {
      html += fmt::format(R"(<div class="bar {}"><i style="--share:{:.4f}"></i>{}</div>)", sideOf(models, i),
                          static_cast<double>(values[i]) / longest, brief({values[i]}, isBytes));
    }
    html += "</div>";
  }
  return html + "</div></section>\n";
}

/// Memory on a logarithmic axis, traffic on a linear one.
struct Plot {
  static constexpr double kLeft = 66;
  static constexpr double kRight = 574;
  static constexpr double kTop = 12;
  static constexpr double kBottom = 290;

  double firstPower = 64;
  double lastPower = 0;
  double tick = 1;
  int ticks = 1;

  explicit Plot(Models models) {
    double most = 1;
    for (const AnalyzedModel& model : models) {
      std::vector<TrafficPoint> points = model.cost.trafficCurve;
      if (model.cost.localTraffic && model.cost.localTraffic->localMemory > 0)
        points.push_back(*model.cost.localTraffic);
      for (const TrafficPoint& point : points) {
        firstPower = std::min(firstPower, std::floor(std::log2(point.localMemory)));
        lastPower = std::max(lastPower, std::ceil(std::log2(point.localMemory)));
        most = std::max(most, static_cast<double>(point.bytes));
      }
    }
    lastPower = std::max(lastPower, firstPower + 1);
    constexpr std::array kSteps{2.0, 2.5, 2.0};  // 1, 2, 5, 10, 20, ...
    for (size_t i = 0; tick * 6 < most; ++i) tick *= kSteps.at(i % kSteps.size());
    ticks = static_cast<int>(std::ceil(most / tick));
  }

  double x(double power) const { return kLeft + (kRight - kLeft) * (power - firstPower) / (lastPower - firstPower); }
  double y(double bytes) const { return kBottom - (kBottom - kTop) * bytes / (tick * ticks); }

  std::string rule(double bytes, std::string_view style) const {
    return fmt::format(R"(<line class="{3}" x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)", kLeft, kRight, y(bytes),
                       style);
  }

  std::string axes() const {
    std::string svg;
    for (int i = 0; i <= ticks; ++i) {
      std::string label = formatBytes(static_cast<uint64_t>(tick * i));
      if (const size_t zeros = label.find(".00"); zeros != std::string::npos) label.erase(zeros, 3);
      svg += rule(tick * i, "") +
             fmt::format(R"(<text x="{}" y="{:.1f}" text-anchor="end">{}</text>)", kLeft - 8, y(tick * i) + 4, label);
    }
    const int stride = static_cast<int>(lastPower - firstPower) / 9 + 1;
    for (auto power = static_cast<int>(firstPower); power <= lastPower; power += stride) {
      svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x(power), kBottom + 20,
                         capacityText(uint64_t{1} << power));
    }
    return svg;
  }

  std::string dot(const TrafficPoint& point, bool isGiven) const {
    return fmt::format(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{}"><title>{} with {}</title></circle>)",
                       isGiven ? "given" : "", x(std::log2(point.localMemory)), y(static_cast<double>(point.bytes)),
                       isGiven ? 6 : 3.5, formatBytes(point.bytes), capacityText(point.localMemory));
  }

  std::string curve(const CostReport& cost, const char* side) const {
    if (cost.trafficCurve.empty()) return {};
    std::string line;
    std::string dots;
    for (const TrafficPoint& point : cost.trafficCurve) {
      line += fmt::format("{:.1f},{:.1f} ", x(std::log2(point.localMemory)), y(static_cast<double>(point.bytes)));
      dots += dot(point, false);
    }
    line += fmt::format("{},{:.1f}", kRight, y(static_cast<double>(cost.trafficCurve.back().bytes)));
    if (cost.localTraffic && cost.localTraffic->localMemory > 0) dots += dot(*cost.localTraffic, true);
    return fmt::format(R"(<g class="{}"><polyline points="{}"/>{}</g>)", side, line, dots);
  }
};

}  // namespace

std::string operatorCharts(Models models) {
  return barChart(
             models, "MACs by operator", [](const Cost& cost) { return cost.mac; }, false) +
         barChart(
             models, "Other operations by operator", [](const Cost& cost) { return sumOf(cost, 1, kComputeColumns); },
             false) +
         barChart(
             models, "Bytes moved by operator",
             [](const Cost& cost) { return sumOf(cost, kComputeColumns, kColumns.size()); }, true);
}

std::string trafficChart(Models models) {
  const CostReport& last = models.back().cost;
  const std::string heading = "<section><h2>Traffic against local memory</h2>";
  if (last.trafficCurve.empty()) return {};
  const Plot plot(models);
  const uint64_t least = last.modelWeightBytes.value + last.modelInputBytes.value + last.modelOutputBytes.value;
  std::string svg = plot.axes() + plot.rule(static_cast<double>(least), "floor");
  for (size_t i = 0; i < models.size(); ++i) svg += plot.curve(models[i].cost, sideOf(models, i));
  return fmt::format(
      R"({}<p>Bytes to and from system memory in one run. The dashed line is weights, inputs and outputs alone: {}.{}</p>)"
      R"(<svg viewBox="0 0 600 320" role="img" aria-label="Traffic against local memory">{}</svg></section>)",
      heading, formatBytes(least),
      last.localTraffic ? " A ring marks " + capacityText(last.localTraffic->localMemory) + "." : "", svg);
}

}  // namespace onnxslim::cost
