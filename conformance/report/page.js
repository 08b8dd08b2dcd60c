"use strict";

const PAGE_SIZE = 200;
const FAILURES = ["fail", "error", "crash", "timeout", "flaky", "xpass"];
// A map's symbols: the worst distance in a cell, by its length in bits.
const LEVELS = "0123456789abcdefghijklmnopqrstuvwx";

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

// Strings among the children become text nodes, never markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(child => child));
  return node;
}

// A cell is a case on a runner, with its row, its change or both. The worst cases come first.
function collectCases() {
  const cases = new Map();
  const cellFor = (name, runner) => {
    if (!cases.has(name)) cases.set(name, new Map());
    const cells = cases.get(name);
    if (!cells.has(runner)) cells.set(runner, {name, runner, status: "absent", row: {}});
    return cells.get(runner);
  };
  for (const entry of data.rows) {
    const row = Array.isArray(entry)
      ? {case: entry[0], runner: entry[1], basis: entry[2], target: entry[3], status: "pass"} : entry;
    Object.assign(cellFor(row.case, row.runner), {row, status: row.status});
  }
  for (const change of data.changes ?? []) {
    const paired = change.new === null && change.runner === data.diff.old_runner;
    cellFor(change.case, paired ? data.diff.new_runner : change.runner).change = change;
  }
  const urgency = cells => Math.max(...[...cells.values()].map(cell => ["odd", "bad"].indexOf(tone(cell))));
  return [...cases].map(([name, cells]) => ({name, cells, urgency: urgency(cells)}))
    .sort((a, b) => b.urgency - a.urgency || (a.name < b.name ? -1 : 1));
}

const cases = collectCases();
const allCells = cases.flatMap(({cells}) => [...cells.values()]);
const origins = new Map(Object.entries(data.run.runners));
const runners = [...new Set(allCells.map(cell => cell.runner))]
  .sort((a, b) => (b === "reference") - (a === "reference") || (a < b ? -1 : 1));
let matches = [], page = 0;

function isInconclusive({status, row}) {
  return status === "unchecked" && row.inconclusive;
}

function tone({status, row, change}) {
  if (change?.regression || FAILURES.includes(status)) return "bad";
  if (status === "xfail" || row.inconclusive || change?.kind === "changed_bits") return "odd";
  return status === "pass" ? "good" : "quiet";
}

function levelName(level) {
  if (level < 2) return level ? "1" : "0, other bits";
  if (level === LEVELS.length - 1) return `2^${level - 1} or more`;
  return level <= 10 ? `${2 ** (level - 1)} to ${2 ** level - 1}` : `2^${level - 1} to 2^${level}`;
}

function symbolName(symbol) {
  return {" ": "undefined", ".": "equal", N: "only one is NaN"}[symbol] ?? `distance ${levelName(LEVELS.indexOf(symbol))}`;
}

function symbolColour(symbol) {
  const heat = Math.sqrt(LEVELS.indexOf(symbol) / (LEVELS.length - 1));
  return {" ": "transparent", ".": "#8894a438", N: "#8a3ffc"}[symbol] ?? `hsl(${60 - 68 * heat} 90% ${66 - 34 * heat}%)`;
}

// `place` names a cell, for the line that follows the pointer.
function mapFigure(lines, caption, place) {
  const columns = lines[0].length;
  const size = Math.max(3, Math.min(16, Math.floor(384 / columns), Math.floor(192 / lines.length)));
  const canvas = Object.assign(element("canvas"), {width: columns * size, height: lines.length * size});
  const context = canvas.getContext("2d"), gap = size > 4 ? 1 : 0;
  lines.forEach((line, y) => [...line].forEach((symbol, x) => {
    context.fillStyle = symbolColour(symbol);
    context.fillRect(x * size, y * size, size - gap, size - gap);
  }));
  canvas.onmousemove = event => {
    const x = Math.floor(event.offsetX / canvas.clientWidth * columns);
    const y = Math.floor(event.offsetY / canvas.clientHeight * lines.length);
    if (lines[y]?.[x]) canvas.title = `${place(y, x)}: ${symbolName(lines[y][x])}`;
  };
  return element("figure", "", element("figcaption", "", caption), canvas);
}

function heatMap({map, cell: [height, width], shape}) {
  const span = (index, step) => (step > 1 ? `${index * step} to ${(index + 1) * step - 1}` : index);
  const layout = shape.length > 1 ? "the last axis across" : "64 elements to a row";
  const binned = height * width > 1 ? `; a cell is the worst of ${height} × ${width}` : "";
  return mapFigure(map, `Heat map: ${layout}${binned}`, (y, x) => `row ${span(y, height)}, column ${span(x, width)}`);
}

function laneMap({lanes, lanes_partial}) {
  const caption = `Lane map: ${lanes[0].length} lanes across${lanes.length > 1 ? `, ${lanes.length} slots down` : ""}`;
  return mapFigure(lanes, caption + (lanes_partial ? "; from the first differences only" : ""),
    (slot, lane) => `lane ${lane}, slot ${slot}`);
}

function histogram({equal, histogram: counts, nans, dtype}) {
  const bars = [...counts.map((count, level) => [levelName(level), LEVELS[level], count]),
    ["one is NaN", "N", nans]].filter(([, , count]) => count);
  const most = Math.max(...bars.map(([, , count]) => count));
  const grid = element("div", "histogram");
  for (const [label, symbol, count] of bars) {
    const bar = element("div");
    Object.assign(bar.style, {width: `${100 * count / most}%`, background: symbolColour(symbol)});
    grid.append(element("span", "", label), bar, element("span", "", count.toLocaleString("en")));
  }
  const unit = /^b?f/.test(dtype) ? "ULP" : "Distance";
  return element("figure", "", element("figcaption", "", `${unit} histogram; ${equal.toLocaleString("en")} more are equal`), grid);
}

function describeDifference(difference) {
  return [element("h3", "", `${difference.name}: ${difference.dtype} [${difference.shape.join(", ")}]`),
    element("div", "figures", heatMap(difference), histogram(difference), difference.lanes && laneMap(difference))];
}

function showDetails(cell, button) {
  document.querySelector("[aria-current]")?.removeAttribute("aria-current");
  button.setAttribute("aria-current", "true");
  const {row, change} = cell;
  const line = (text, className) => text && element("p", className, text);
  const section = (title, content, ...more) => (content ? [element("h3", "", title), content, ...more] : []);
  const rule = row.target && row.target + (row.evidence && row.evidence !== "none" ? ` rule: ${row.evidence}` : "");
  byId("details").replaceChildren(...[
    element("h2", "", element("span", tone(cell), cell.status), ` ${cell.name}`),
    line([cell.runner, row.basis, row.device, row.driver, rule].filter(part => part).join(" · "), "quiet"),
    line(row.about),
    line(change && `Before: ${change.old ?? "absent"}. Cause of the change: the ${change.cause}.`),
    line(![row.message, row.inconclusive].includes(change?.detail) && change?.detail),
    line(row.reason && `In the baseline: ${row.reason}`),
    line(row.message),
    line(row.inconclusive && `Inconclusive: ${row.inconclusive}`),
    line(row.remedy && `To decide: ${row.remedy}`),
    line(row.caveat && `Note: ${row.caveat}`),
    ...section("What explain found", line(row.explanation?.summary),
      element("ul", "", ...(row.explanation?.details ?? []).map(text => element("li", "", text)))),
    ...(row.differences ?? []).flatMap(describeDifference),
    ...section("Replay", row.replay && element("pre", "replay", row.replay)),
    ...section("Report", row.report && element("pre", "", row.report)),
    line(row.kept && `The outputs are kept in ${row.kept}, beside results.json.`, "quiet"),
  ].filter(part => part));
}

// Each choice of the first filter.
function collectViews() {
  const statuses = [...new Set(allCells.map(cell => cell.status))].sort();
  return [
    ["Changes", cell => cell.change],
    ["Failures", cell => FAILURES.includes(cell.status)],
    ["Inconclusive", cell => cell.row.inconclusive],
    ["Everything", () => true],
    ...Object.entries(data.diff?.titles ?? {}).map(([kind, title]) => [title, cell => cell.change?.kind === kind]),
    ...statuses.map(status => [`Status ${status}`, cell => cell.status === status]),
  ].map(([title, accepts]) => ({title, accepts, count: allCells.filter(accepts).length})).filter(view => view.count);
}

const views = collectViews();

function isWanted(cell) {
  const runner = byId("runner").value, cause = byId("cause").value;
  return views[byId("show").selectedIndex].accepts(cell) && (!runner || cell.runner === runner) &&
    (!cause || cell.change?.cause === cause);
}

function cellButton(cell) {
  const {status, change} = cell;
  const label = change && change.old !== status ? `${change.old ?? "absent"} → ${status}` : status;
  const what = {changed_bits: "other bits: ", edited: "edited: "}[change?.kind] ?? "";
  const button = element("button", tone(cell), label, change && element("small", "", what + change.cause));
  button.onclick = () => showDetails(cell, button);
  return button;
}

function showPage(number) {
  page = number;
  const first = page * PAGE_SIZE, shown = matches.slice(first, first + PAGE_SIZE);
  const wanted = [];
  byId("rows").replaceChildren(...shown.map(({name, cells}) =>
    element("tr", "", element("th", "", name), ...runners.map(runner => {
      const cell = cells.get(runner), button = cell && cellButton(cell);
      if (cell && isWanted(cell)) wanted.push(button);
      return element("td", "", button);
    }))));
  byId("rows").closest(".scrolls").scrollTop = 0;
  byId("range").textContent = shown.length
    ? `${first + 1} to ${first + shown.length} of ${matches.length} matching cases, out of ${cases.length}`
    : "No case matches.";
  byId("previous").disabled = !page;
  byId("next").disabled = first + PAGE_SIZE >= matches.length;
  byId("details").replaceChildren();
  (wanted.slice(0, runners.length).find(button => button.className === "bad") ?? wanted[0])?.click();
}

function applyFilters() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  matches = cases.filter(({name, cells}) =>
    words.every(word => name.toLowerCase().includes(word)) && [...cells.values()].some(isWanted));
  showPage(0);
}

function showHeader() {
  const {run, diff} = data;
  const notes = diff?.notes ?? [
    ...(run.complete === false ? ["the run is incomplete"] : []),
    ...data.idle.map(runner => `${runner} skipped every case`),
    ...Object.entries(run.unavailable ?? {}).map(([runner, why]) => `${runner} was unavailable: ${why}`)];
  const alarms = diff ? diff.alarms : notes.length || allCells.some(cell => tone(cell) === "bad" || isInconclusive(cell));
  document.title = byId("headline").textContent = `conform: ${diff?.summary ?? data.totals}`;
  byId("headline").className = alarms ? "bad" : "";
  byId("totals").textContent = [diff && data.totals, `${cases.length} cases`,
    run.shards && `shard ${run.shards.held.join(", ")} of ${run.shards.of}`,
    run.conform && `conform ${run.conform}`].filter(part => part).join(" · ");
  byId("notes").append(...notes.map(note => element("li", "", note)));
  const describe = ({device, driver, basis}) =>
    element("small", "quiet", [basis, device, driver].filter(part => part).join(", "));
  byId("columns").append(element("tr", "", element("th", "", "Case"),
    ...runners.map(runner => element("th", "", runner, ...(origins.get(runner) ?? []).map(describe)))));
}

function showFilters() {
  const causes = [...new Set((data.changes ?? []).map(change => change.cause))].sort();
  byId("show").append(...views.map(({title, count}) => new Option(`${title} (${count})`)));
  byId("runner").append(new Option("Every runner", ""), ...runners.map(runner => new Option(runner, runner)));
  byId("cause").append(new Option("Every cause", ""), ...causes.map(cause => new Option(cause)));
  byId("cause").hidden = !causes.length;
  byId("filters").oninput = applyFilters;
  byId("previous").onclick = () => showPage(page - 1);
  byId("next").onclick = () => showPage(page + 1);
}

showHeader();
showFilters();
applyFilters();
