"use strict";
const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent), levels = data.levels;
const ALL = -1, MOST_BUTTONS = 256;
const themed = name => getComputedStyle(document.documentElement).getPropertyValue(name);

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

// Blue passes and red fails. Each grows darker with the error.
function colourOf(level) {
  if (level < levels.exact) return "#999";
  if (level === levels.exact) return "#f7f9fc";
  if (level === levels.noScale) return "#7b2cbf";
  if (level === levels.doubted) return "#e9c400";
  if (level <= levels.allowance) return `hsl(210 70% ${62 + 3.4 * (levels.allowance - level)}%)`;
  return `hsl(${Math.max(0, 28 - 4 * (level - levels.allowance))} 90% ${Math.max(24, 64 - 3 * (level - levels.allowance))}%)`;
}

function wordsFor(level) {
  if (level < levels.exact) return "undefined";
  if (level === levels.exact) return "no error";
  if (level === levels.noScale) return "wrong, with no scale (as a NaN)";
  if (level === levels.doubted) return "cannot be decided";
  const doublings = level - levels.allowance;
  if (level === levels.doubted - 1) return `over ${2 ** (doublings - 1)}`;
  return doublings < 0 ? `up to 1/${2 ** -doublings}` : `up to ${2 ** doublings}`;
}

// An element that fails outranks one that is only doubted.
const rankOf = level => level === levels.doubted ? levels.allowance + 0.5 : level;
const worse = (a, b) => rankOf(a) < rankOf(b) ? b : a;
const cellsOn = axis => Math.ceil(axis.extent / axis.step);

function placeText(axis, cell) {
  const first = cell * axis.step, last = Math.min(first + axis.step, axis.extent) - 1;
  return first === last ? `${axis.one} ${first}` : `${axis.name} ${first} to ${last}`;
}

function addChoice(parent, title, options, onChange) {
  const select = add(add(parent, "label", `${title} `), "select");
  for (const [value, text] of options) add(select, "option", text).value = value;
  select.onchange = onChange;
  return select;
}

function openCanvas(canvas, width, height) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  canvas.style.width = `${width}px`;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  return pen;
}

// The smallest power of two whose multiples lie so many pixels apart.
const stepFor = (pixels, pixelsEach) => 2 ** Math.max(0, Math.ceil(Math.log2(pixels / pixelsEach)));

// An output's axes by their part in the picture, and each of its planes with its place on the other axes.
function viewOf(output) {
  let stride = 1;
  for (const axis of [...output.axes].reverse()) {
    axis.stride = stride;
    stride *= cellsOn(axis);
  }
  const across = output.axes.at(-1);
  const down = output.axes.find(axis => axis.vertical) ?? {name: "", one: "", extent: 1, step: 1, stride: 0};
  const others = output.axes.filter(axis => axis !== across && axis !== down && cellsOn(axis) > 1);
  let planes = [{start: 0, place: []}];
  for (const axis of others) {
    const cells = Array.from({length: cellsOn(axis)}, (_, cell) => cell);
    planes = planes.flatMap(({start, place}) => cells.map(cell => ({start: start + cell * axis.stride, place: [...place, cell]})));
  }
  const levelAt = (plane, row, column) => output.cells.charCodeAt(plane.start + row * down.stride + column) - levels.first;
  return {across, down, others, planes, levelAt};
}

// The worst of the planes, for each cell.
function overlay(view, planes) {
  return Array.from({length: cellsOn(view.down)}, (_, row) => Array.from({length: cellsOn(view.across)}, (_, column) =>
    planes.reduce((worst, plane) => worse(worst, view.levelAt(plane, row, column)), 0)));
}

function drawMap(view, grid, tile) {
  const {across, down} = view, LEFT = 58, TOP = 34, WIDTH = 512, LARGEST_ELEMENT = 24;
  const width = Math.min(WIDTH, across.extent * LARGEST_ELEMENT), height = Math.min(WIDTH, down.extent * LARGEST_ELEMENT);
  const x = place => LEFT + Math.min(place, across.extent) * width / across.extent;
  const y = place => TOP + Math.min(place, down.extent) * height / down.extent;
  const canvas = byId("map"), pen = openCanvas(canvas, LEFT + WIDTH + 16, TOP + height + 8);
  grid.forEach((line, row) => line.forEach((level, column) => {
    const left = Math.round(x(column * across.step)), top = Math.round(y(row * down.step));
    pen.fillStyle = colourOf(level);
    pen.fillRect(left, top, Math.round(x((column + 1) * across.step)) - left, Math.round(y((row + 1) * down.step)) - top);
  }));
  pen.fillStyle = "#0007";
  for (let place = tile; tile && x(tile) - LEFT >= 4 && place < across.extent; place += tile) pen.fillRect(Math.round(x(place)), TOP, 1, height);
  for (let place = tile; tile && y(tile) - TOP >= 4 && place < down.extent; place += tile) pen.fillRect(LEFT, Math.round(y(place)), width, 1);
  pen.fillStyle = pen.strokeStyle = themed("--quiet");
  pen.strokeRect(LEFT - 0.5, TOP - 0.5, width + 1, height + 1);
  pen.fillText(across.name, LEFT, 11);
  for (let place = 0; place < across.extent; place += stepFor(48, width / across.extent)) pen.fillText(place, x(place), TOP - 5);
  pen.textAlign = "right";
  for (let place = 0; down.name && place < down.extent; place += stepFor(24, height / down.extent)) pen.fillText(place, LEFT - 4, y(place) + 10);
  pen.rotate(-Math.PI / 2);
  pen.fillText(down.name, -TOP, 11);
  canvas.onmousemove = event => {
    const zoom = canvas.width / devicePixelRatio / canvas.clientWidth;
    const column = Math.floor((event.offsetX * zoom - LEFT) / width * across.extent / across.step);
    const row = Math.floor((event.offsetY * zoom - TOP) / height * down.extent / down.step), level = grid[row]?.[column];
    const place = [...down.name ? [placeText(down, row)] : [], placeText(across, column)].join(", ");
    byId("pointed").textContent = level === undefined ? "" : `${place}: ${wordsFor(level)}`;
  };
  const isCoarse = across.step * down.step > 1;
  byId("pointed").textContent = isCoarse ? `A cell shows the worst of ${down.step} x ${across.step} elements.` : "";
}

function drawLegend(grid) {
  byId("legend").replaceChildren();
  for (const level of [...new Set(grid.flat())].sort((a, b) => rankOf(a) - rankOf(b))) {
    const entry = add(byId("legend"), "span");
    add(entry, "i").style.background = colourOf(level);
    entry.append(wordsFor(level));
  }
}

function showOutput(output) {
  const view = viewOf(output), longest = Math.max(view.across.extent, view.down.extent);
  for (const id of ["choices", "tile", "planes"]) byId(id).replaceChildren();
  const choices = view.others.map(axis => addChoice(byId("choices"), axis.name,
    [[ALL, "the worst of all"], ...Array.from({length: cellsOn(axis)}, (_, cell) => [cell, placeText(axis, cell)])], draw));
  const tiles = [8, 16, 32, 64, 128, 256].map(size => [size, `${size} x ${size}`]);
  const tile = addChoice(byId("tile"), "tiles", [[0, "none"], ...tiles], draw);
  tile.value = Math.min(256, Math.max(16, stepFor(32, 512 / longest)));
  const buttons = (view.planes.length > 1 && view.planes.length <= MOST_BUTTONS ? view.planes : []).map(plane => {
    const button = add(byId("planes"), "button"), worst = overlay(view, [plane]).flat().reduce(worse);
    button.title = `${plane.place.map((cell, i) => placeText(view.others[i], cell)).join(", ")}: ${wordsFor(worst)}`;
    button.style.background = colourOf(worst);
    button.onclick = () => {
      choices.forEach((choice, i) => { choice.value = plane.place[i]; });
      draw();
    };
    return button;
  });
  function draw() {
    const chosen = view.planes.filter(plane => choices.every((choice, i) => [ALL, plane.place[i]].includes(Number(choice.value))));
    const grid = overlay(view, chosen);
    buttons.forEach((button, i) => button.setAttribute("aria-current", chosen.length === 1 && chosen[0] === view.planes[i]));
    drawMap(view, grid, Number(tile.value));
    drawLegend(grid);
  }
  draw();
}

function drawWeights(row) {
  const LEFT = 34, WIDTH = 512, HEIGHT = 40, TOP = 6;
  const dueOf = term => Number(term >= row.due[0] && term < row.due[1]);
  const holds = (change, term) => {
    const place = change.period ? term % change.period : term;
    return place >= change.first && place < change.end;
  };
  const used = Array.from({length: row.count}, (_, term) =>
    row.changes.reduce((weight, change) => weight + (holds(change, term) && (change.hidden ? row.text : dueOf(term)) ? change.change : 0), dueOf(term)));
  const high = used.reduce((a, b) => Math.max(a, b), 1), low = used.reduce((a, b) => Math.min(a, b), 0);
  const x = term => LEFT + term * WIDTH / row.count, y = weight => TOP + (high - weight) / (high - low) * HEIGHT;
  const figure = add(byId("weights"), "figure");
  add(figure, "figcaption", row.text || `Every wrong row, by its ${row.terms}`);
  const pen = openCanvas(add(figure, "canvas"), LEFT + WIDTH + 24, TOP + HEIGHT + 16);
  // Runs of one weight are one bar. Those that are as due go first, so that a single wrong term stays in sight.
  for (const isDue of [true, false]) {
    for (let first = 0, end; first < row.count; first = end) {
      for (end = first + 1; used[end] === used[first] && dueOf(end) === dueOf(first);) end++;
      if (isDue !== Math.abs(used[first] - dueOf(first)) < 0.02) continue;
      const width = Math.max(1, x(end) - x(first));
      pen.fillStyle = "#e8590c33";
      if (!isDue) pen.fillRect(x(first), TOP, width, HEIGHT);
      pen.fillStyle = isDue ? "#74aee8" : "#e8590c";
      pen.fillRect(x(first), y(0), width, y(used[first]) - y(0));
    }
  }
  pen.fillStyle = pen.strokeStyle = themed("--ink");
  for (const [term, weight] of [[0, 0], [row.due[0], 0], [row.due[0], 1], [row.due[1], 1], [row.due[1], 0], [row.count, 0]]) pen.lineTo(x(term), y(weight));
  pen.stroke();
  pen.fillStyle = themed("--quiet");
  for (let term = 0; term < row.count; term += stepFor(48, WIDTH / row.count)) pen.fillText(term, x(term), TOP + HEIGHT + 13);
  pen.textAlign = "right";
  for (const weight of [low, high]) pen.fillText(Number(weight.toPrecision(2)), LEFT - 4, y(weight) + 4);
  byId("weights").hidden = false;
}

document.title = byId("headline").textContent = `${data.op}: ${data.status}`;
byId("headline").className = data.status;
byId("summary").textContent = data.summary ?? "";
byId("report").textContent = data.text;
byId("errors").hidden = !data.outputs.length;
if (data.outputs.length) {
  const worstOf = output => [...new Set(output.cells)].map(cell => cell.charCodeAt(0) - levels.first).reduce(worse);
  const first = Math.max(0, data.outputs.findIndex(output => worstOf(output) > levels.allowance));
  const names = data.outputs.map((output, i) => [i, output.name]);
  const choice = addChoice(byId("output"), "result", names, () => showOutput(data.outputs[choice.value]));
  choice.value = first;
  showOutput(data.outputs[first]);
}
for (const row of data.rows ?? []) if (row.changes?.some(change => row.text || !change.hidden)) drawWeights(row);
