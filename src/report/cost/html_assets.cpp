#include "report/cost/html_parts.hpp"

namespace onnxslim::cost {

const std::string_view kPageStyle = R"css(
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2330; --soft: #5b6675; --line: #e1e5ea;
  --before: #a9b3c1; --after: #2563d9; --good: #14773d; --bad: #b4470b; --warn: #fff6e0; }
@media (prefers-color-scheme: dark) { :root { --page: #12161c; --card: #1b212a; --ink: #e5e9ef; --soft: #9aa6b5;
  --line: #2d3643; --before: #66738a; --after: #6ba2ff; --good: #5fd18b; --bad: #ffa269; --warn: #332b16; } }
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { margin: 0 auto; padding: 24px 20px 48px; max-width: 1320px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums; }
h1 { margin: 0; font-size: 24px; }
h2 { margin: 0 0 10px; font-size: 15px; }
h1, p, li { overflow-wrap: anywhere; }
p { margin: 4px 0 12px; color: var(--soft); }
section, .tile { min-width: 0; padding: 16px; border: 1px solid var(--line); border-radius: 8px; background: var(--card); }
.grid { display: grid; gap: 14px; margin-bottom: 14px; grid-template-columns: repeat(auto-fit, minmax(min(100%, var(--least)), 1fr)); }
.tiles { --least: 165px; } .thirds { --least: 340px; } .halves { --least: 460px; }
.tile span, .tile small { display: block; color: var(--soft); font-size: 12px; }
.tile b { display: block; font-size: 22px; }
em { font-style: normal; } .good { color: var(--good); } .bad { color: var(--bad); }
.remarks { margin: 0 0 14px; padding: 10px 16px 10px 32px; border-radius: 8px; background: var(--warn); }
.key::before { content: ""; display: inline-block; width: 10px; height: 10px; margin: 0 5px 0 14px; border-radius: 2px; background: var(--side); }
.before { --side: var(--before); } .after { --side: var(--after); }
.bars { display: grid; grid-template-columns: fit-content(40%) 1fr; gap: 7px 10px; align-items: center; font-size: 12px; }
.bars > span { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; font-size: 13px; }
.bar { display: flex; align-items: center; gap: 6px; height: 14px; white-space: nowrap; color: var(--soft); }
.bar i { flex: none; height: 10px; border-radius: 0 2px 2px 0; background: var(--side); width: calc((100% - 84px) * var(--share)); }
svg { width: 100%; height: auto; font-size: 12px; }
svg text { fill: var(--soft); } svg line { stroke: var(--line); }
svg .floor { stroke: var(--soft); stroke-dasharray: 4 4; }
svg polyline { fill: none; stroke: var(--side); stroke-width: 2; } svg circle { fill: var(--side); }
svg .given { fill: var(--card); stroke: var(--side); stroke-width: 3; }
.scroll { overflow: auto; } .controls + .scroll { max-height: 80vh; }
table { width: 100%; border-collapse: collapse; font-size: 13px; }
th, td { padding: 4px 8px; border-bottom: 1px solid var(--line); text-align: right; white-space: nowrap; }
td { max-width: 300px; overflow: hidden; text-overflow: ellipsis; }
th { position: sticky; top: 0; background: var(--card); }
.text { text-align: left; }
.nodes { font-size: 12px; } .nodes th, .nodes td { padding: 4px 5px; max-width: 190px; }
#filter { width: 240px; }
.totals td:not(.text) { white-space: normal; overflow-wrap: anywhere; }
summary { cursor: pointer; color: var(--after); } details { overflow-wrap: anywhere; } details[open] { text-align: left; }
tbody tr:hover { background: var(--page); }
th button { all: unset; cursor: pointer; } th button:focus-visible { outline: 2px solid var(--after); }
th[aria-sort=descending] button::after { content: " \25BE"; } th[aria-sort=ascending] button::after { content: " \25B4"; }
.controls { display: flex; flex-wrap: wrap; gap: 8px; align-items: center; margin-bottom: 10px; color: var(--soft); }
.controls input, .controls select, .controls button { padding: 5px 10px; border: 1px solid var(--line); border-radius: 6px;
  background: var(--card); color: var(--ink); font: inherit; }
)css";

// Rows are moved and hidden, never built from text, so no name is ever parsed as markup.
const std::string_view kPageScript = R"js(
const firstRows = 200;
function sortKey(cell) {
  return cell.dataset.n !== undefined ? Number(cell.dataset.n) : cell.textContent;
}
function compare(a, b) {
  if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
  return a < b ? -1 : a > b ? 1 : 0;
}
function showNodes() {
  const side = document.getElementById("side");
  const wanted = document.getElementById("filter").value.toLowerCase();
  const all = document.getElementById("all");
  for (const table of document.querySelectorAll(".nodes")) {
    table.hidden = side !== null && table.id !== side.value;
    if (table.hidden) continue;
    let matches = 0;
    for (const row of table.tBodies[0].rows) {
      const fits = [1, 2].some(i => row.cells[i].textContent.toLowerCase().includes(wanted));
      row.hidden = !fits || (++matches > firstRows && !all.dataset.on);
    }
    all.hidden = matches <= firstRows || Boolean(all.dataset.on);
    document.getElementById("shown").textContent = `${all.hidden ? matches : firstRows} of ${matches} nodes`;
  }
}
for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const heading = button.parentNode;
    const body = heading.closest("table").tBodies[0];
    const down = heading.ariaSort ? heading.ariaSort === "ascending" : !heading.classList.contains("text");
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", down ? "descending" : "ascending");
    const rows = [...body.rows].map(row => [sortKey(row.cells[heading.cellIndex]), row]);
    rows.sort((a, b) => (down ? -1 : 1) * compare(a[0], b[0]));
    body.replaceChildren();
    for (const [, row] of rows) body.append(row);
    showNodes();
  });
}
document.getElementById("all").addEventListener("click", event => {
  event.target.dataset.on = "1";
  showNodes();
});
document.querySelector(".controls").addEventListener("input", showNodes);
showNodes();
)js";

}  // namespace onnxslim::cost
