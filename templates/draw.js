"use strict";

// Strings among the children become text nodes, so they are never parsed.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const cutEnd = (text, most) => (text.length > most ? text.slice(0, most - 1) + "…" : text);
const cutStart = (text, most) => (text.length > most ? "…" + text.slice(1 - most) : text);

// The tooltip has the whole text.
function label(x, y, anchor, shown, whole = shown, tone = "") {
  return svg("text", { x, y, "text-anchor": anchor, class: tone }, shown, shown !== whole && svg("title", {}, whole));
}

// Each row is a name and its bars. A bar has stretches of cycles, a class, and perhaps a link with a title.
function drawTimeline(rows, length, width) {
  const LEFT = 190, ROW = 18, AXIS = 18;
  const scale = (width - LEFT - 30) / Math.max(length, 1);
  const height = AXIS + ROW * rows.length;
  const decade = 10 ** Math.floor(Math.log10(Math.max(length / 10, 1)));
  const step = [1, 2, 5, 10].map((factor) => factor * decade).find((step) => step * scale >= 80) ?? 10 * decade;
  const ticks = [];
  for (let cycle = 0; cycle <= length; cycle += step) {
    const x = LEFT + cycle * scale;
    ticks.push(svg("line", { x1: x, x2: x, y1: AXIS - 3, y2: height, class: "rule" }));
    ticks.push(label(x, 11, "middle", String(cycle), undefined, "faint"));
  }
  const lanes = rows.map(([name, bars], row) => {
    const top = AXIS + ROW * row + 2;
    const box = ([first, last]) => {
      const wide = Math.max((last - first + 1) * scale, 2).toFixed(1);
      return `M${(LEFT + first * scale).toFixed(1)} ${top}h${wide}v${ROW - 4}h-${wide}z`;
    };
    const drawn = bars.map((bar) => {
      const shape = svg("path", { d: bar.stretches.map(box).join(""), class: `bar ${bar.class}` });
      return bar.link ? svg("a", { href: bar.link }, shape, svg("title", {}, bar.title)) : shape;
    });
    return svg("g", { class: "lane" }, label(LEFT - 10, top + 11, "end", cutStart(name, 24), name), drawn);
  });
  const caption = label(LEFT - 24, 11, "end", "cycle", undefined, "faint");
  return svg("svg", { viewBox: `0 0 ${width} ${height}` }, caption, ticks, lanes);
}

// Around the origin, 40 wide, with the output at the right.
const OR_SHAPE = "M-20-16q26 0 40 16q-14 16-40 16q12-16 0-32z";
const SHAPES = {
  and: "M-20-16h24a16 16 0 0 1 0 32h-24z",
  or: OR_SHAPE,
  xor: OR_SHAPE + "M-26-16q12 16 0 32q12-16 0-32",
  not: "M-20-14l32 14l-32 14zM12 0a4 4 0 0 1 8 0a4 4 0 0 1-8 0",
  multiplexer: "M-14-19l28 9v20l-28 9z",
  register: "M-20-16h40v32h-40zM-20 5l7 4l-7 4",
  input: "M-20-10h30l10 10l-10 10h-30z",
  ram: "M-20-16h40v32h-40zM-20-8h40M-20 0h40M-20 8h40",
};

function drawGate({ name, element }, x, y, letters, tone = "") {
  const shape = svg("path", { d: SHAPES[element], class: "gate" }, svg("title", {}, element));
  const caption = label(0, 33, "middle", cutStart(name, letters), name, tone ? "" : "faint");
  return svg("g", { transform: `translate(${x} ${y})`, class: tone }, shape, caption);
}

// One row for each value, from where it is held to the place where all meet.
function drawCircuit(circuit, tone) {
  const WIDTH = 720, ROW = 76, END = WIDTH - 110;
  const start = [400, 290][Math.max(0, ...circuit.chains.map((chain) => chain.nodes.length))] ?? 190;
  const letters = Math.floor(start / 7.4) - 1;
  const count = Math.max(circuit.chains.length, 1);
  const middle = (count * ROW) / 2 - 8;
  const rows = circuit.chains.map((chain, row) => {
    const y = row * ROW + ROW / 2 - 8, pin = middle + (row - (count - 1) / 2) * (28 / count);
    const bend = END - 50 + Math.abs(row - (count - 1) / 2) * 6;
    const pitch = (END - 60 - start) / Math.max(chain.nodes.length, 1);
    const by = [chain.old ? "before" : "", chain.by].filter(Boolean).join(": ");
    return [
      svg("path", { d: `M${start} ${y}H${bend}V${pin}H${END}`, class: chain.old ? "wire old" : "wire" }),
      label(start - 6, y + 4, "end", cutEnd(chain.value, letters), chain.value),
      label(start - 6, y - 13, "end", cutEnd(by, letters), by, "faint"),
      chain.nodes.map((node, at) => drawGate(node, start + (at + 0.5) * pitch, y, Math.floor(pitch / 7.4) - 1)),
    ];
  });
  const output = svg("path", { d: `M${END} ${middle}h60`, class: "wire" });
  const meeting = drawGate(circuit, END, middle, 18, `meeting ${tone}`);
  // To the right of the wires, so that none crosses its name.
  fill(meeting.lastChild, { x: -24, "text-anchor": "start" }, []);
  const drawing = svg("svg", { viewBox: `0 0 ${WIDTH} ${count * ROW + 4}`, role: "img" }, rows, output, meeting);
  return html("figure", { class: "circuit" }, drawing);
}

// For each value of the witness's bits, its probability under the two secrets.
function drawPlot({ bits, probabilities, series }) {
  const WIDTH = 340, LEFT = 44, BASE = 90, TOP = 8, TONES = ["first", "second"];
  const highest = Math.max(...probabilities.flat());
  const slot = (WIDTH - LEFT) / probabilities[0].length, thick = Math.min(slot * 0.38, 26);
  const groups = probabilities[0].map((_, outcome) => {
    const x = LEFT + (outcome + 0.5) * slot;
    const name = bits.map((_, bit) => (outcome >> bit) & 1).join("");
    const bars = TONES.map((tone, side) => {
      const probability = probabilities[side][outcome], height = ((BASE - TOP) * probability) / highest;
      const box = { x: x + (side - 1) * thick, y: BASE - height, width: thick - 1, height, class: `bar ${tone}` };
      return svg("rect", box, svg("title", {}, `P(${name}) = ${probability}`));
    });
    const drop = slot < 32 && outcome % 2 ? 26 : 14;
    return [...bars, label(x, BASE + drop, "middle", name)];
  });
  const levels = [[BASE, 0], [TOP, highest]].map(([y, level]) => [
    svg("line", { x1: LEFT, x2: WIDTH, y1: y, y2: y, class: "rule" }),
    label(LEFT - 5, y + 4, "end", String(Number(level.toPrecision(2))), undefined, "faint"),
  ]);
  const observed = bits.join(", ");
  const key = (name, side) => html("div", { class: `key ${TONES[side]}`, title: name }, cutEnd(name, 38));
  return html("figure", { class: "plot" },
    html("figcaption", { class: "faint", title: observed }, `Distribution of ${cutEnd(observed, 90)}`),
    svg("svg", { viewBox: `0 0 ${WIDTH} ${BASE + (slot < 32 ? 30 : 18)}`, role: "img" }, levels, groups),
    series.map(key));
}

