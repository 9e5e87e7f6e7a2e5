const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const FILTERS = { secret: "secrets", unit: "units" };
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const distinct = (findings, field) => [...new Set(findings.flatMap((finding) => finding[field]))].sort();

// The address holds the filters and the chosen cause, so a link shows the same view.
const state = () => new URLSearchParams(location.hash.slice(1));
function link(changes) {
  const next = state();
  for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
  return `#${next}`;
}

function showFrame() {
  const [headline, ...facts] = report.header;
  document.title = headline;
  const verdict = html("span", { class: `verdict ${report.verdict}` }, report.verdict);
  const setup = html("p", {}, facts.map((fact) => fact.trim()).join(" · "));
  byId("header").append(html("h1", {}, verdict, headline.slice(report.verdict.length)), setup);
  for (const [title, items] of [["Outputs", report.outputs], ["Assumptions", report.assumptions]]) {
    if (items.length) byId("footer").append(html("h2", {}, title), html("ul", {}, items.map((item) => html("li", {}, item))));
  }
  for (const [name, field] of Object.entries(FILTERS)) {
    const options = distinct(report.findings, field).map((value) => html("option", { value }, value));
    fill(byId(name), {}, [html("option", { value: "" }, "all"), options]);
    byId(name).onchange = (event) => (location.hash = link({ [name]: event.target.value }));
  }
  fill(byId("legend"), {}, distinct(report.findings, "class").map((name) => html("span", { class: `key ${name}` }, name)));
  byId("main").hidden = !report.findings.length;
}

// Each line of code by its address, or by its file and number.
const codeLines = new Map();
function showCode(pane) {
  for (const { title, prefix, lines } of report[pane]) {
    const rows = lines.map((line) => {
      if (!line) return html("div", { class: "line faint" }, "⋮");
      const [place, text, remark] = line;
      const faint = (content) => html("span", { class: "faint" }, content);
      const row = html("a", { class: "line" }, faint(place), html("span", {}, text), faint(remark));
      codeLines.set(prefix + place, row);
      return row;
    });
    byId(pane).append(html("div", {}, html("h2", {}, title), rows));
  }
}

function reveal(pane, row) {
  if (row) pane.scrollTop += row.getBoundingClientRect().top - pane.getBoundingClientRect().top - pane.clientHeight / 3;
}

function markCode(findings, chosen) {
  for (const row of document.querySelectorAll("a.line.blamed, a.line.related")) {
    row.className = "line";
    row.removeAttribute("href");
  }
  const rows = (places) => places.map((place) => codeLines.get(place)).filter(Boolean);
  for (const finding of [...findings].reverse()) {
    for (const row of rows(finding.blamed)) fill(row, { class: "line blamed", href: link({ cause: finding.id }) }, []);
  }
  if (!chosen) return;
  for (const row of rows(chosen.related)) row.classList.add("related");
  for (const row of rows(chosen.blamed)) row.classList.add("current");
  for (const pane of [byId("functions"), byId("files")]) reveal(pane, rows(chosen.blamed).find((row) => pane.contains(row)));
}

const tone = (finding, chosen) => `${finding.class}${finding.accepted ? " accepted" : ""}${finding === chosen ? " current" : ""}`;

function showTimeline(findings, chosen) {
  const bar = (finding) =>
    ({ stretches: finding.stretches, class: tone(finding, chosen), link: link({ cause: finding.id }), title: finding.title });
  const inUnit = (unit) => findings.filter((finding) => finding.units.includes(unit));
  const rows = distinct(findings, "units").map((unit) => [unit, inUnit(unit).map(bar)]);
  if (report.leaking.length) rows.unshift(["all leaks", [{ stretches: report.leaking, class: "leak" }]]);
  byId("timeline").replaceChildren(drawTimeline(rows, report.length, Math.max(byId("timeline").clientWidth - 20, 500)));
}

function showList(findings, chosen) {
  const entry = (finding) => {
    const facts = [finding.accepted && "accepted", finding.class, finding.strength, counted(finding.count, "cycle")];
    return html("a", { class: tone(finding, chosen), href: link({ cause: finding.id }) },
      html("div", {}, finding.title),
      html("div", { class: "faint" }, finding.place),
      html("div", { class: "faint" }, facts.filter(Boolean).join(" · ")));
  };
  const list = byId("list"), scrolled = list.scrollTop;
  list.replaceChildren(...findings.map(entry));
  list.scrollTop = scrolled;
  const current = list.querySelector(".current");
  const top = current?.getBoundingClientRect().top - list.getBoundingClientRect().top;
  if (top < 0 || top > list.clientHeight - 20) reveal(list, current);
}

function showDetail(finding) {
  if (!finding) return byId("detail").replaceChildren(html("p", { class: "faint" }, "No finding matches these filters."));
  const facts = [finding.strength, finding.cycles, `id ${finding.id}`];
  byId("detail").replaceChildren(
    html("h2", {}, finding.title),
    html("p", { class: "faint" }, facts.filter(Boolean).join(" · ")),
    html("div", { class: "figures" },
      finding.circuit && drawCircuit(finding.circuit, finding.class), finding.plot && drawPlot(finding.plot)),
    html("dl", {}, finding.rows.map(([name, lines]) => [html("dt", {}, name), html("dd", {}, lines.join("\n"))])));
}

function show() {
  const wanted = state();
  let findings = report.findings;
  for (const [name, field] of Object.entries(FILTERS)) {
    const value = wanted.get(name) ?? "";
    byId(name).value = value;
    if (value) findings = findings.filter((finding) => finding[field].includes(value));
  }
  const chosen = findings.find((finding) => finding.id === wanted.get("cause")) ?? findings[0];
  const omitted = report.omitted ? `; the JSON report has ${report.omitted} more` : "";
  byId("count").textContent = `${findings.length} of ${counted(report.findings.length, "finding")}${omitted}`;
  showTimeline(findings, chosen);
  showDetail(chosen);
  showList(findings, chosen);
  markCode(findings, chosen);
}

showFrame();
showCode("functions");
showCode("files");
show();
addEventListener("hashchange", show);
