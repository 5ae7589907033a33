// Text from cases and frameworks reaches the page through textContent only.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const [form, list, more] = ["filter", "rows", "more"].map((id) => document.getElementById(id));
const PAGE = 100;
const SIGNS = { pass: "✓", known: "△", unsupported: "∅" };
const searchable = data.cases.map(([name, place, line, description, , id]) =>
  [name, data.texts[place], line, data.texts[description], id].join(" ").toLowerCase());
const lowered = data.texts.map((text) => text.toLowerCase());
let matching = [];

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function drawPicture(parent, check, picture) {
  add(parent, "h3", `${check} at ${picture.where}`);
  const box = add(parent, "div", "", "pictures");
  const peak = Math.max(...picture.expected.flat().map(Math.abs)) || 1;
  for (const part of ["expected", "actual", "difference"]) {
    const table = add(box, "table");
    add(table, "caption", part);
    picture[part].forEach((values, y) => {
      const row = add(table, "tr");
      values.forEach((value, x) => {
        const wrong = part !== "expected" && Number(picture.difference[y]?.[x]) !== 0;
        const strength = Math.min(Math.abs(value) / peak, 1) * 0.5;
        add(row, "td", value, wrong ? "wrong" : "").style.background =
          `rgba(${value < 0 ? "60,130,240" : "240,140,30"},${Number.isNaN(strength) ? 0.5 : strength})`;
      });
    });
  }
}

function drawDetail(parent, [caseIndex, , , , detailIndex]) {
  const [, place, , description, , id] = data.cases[caseIndex];
  const box = add(parent, "div", "", "detail");
  const detail = data.details[detailIndex] ?? {};
  add(box, "p", data.texts[description]);
  add(box, "p", [data.texts[place], `id ${id}`, detail.source].filter(Boolean).join(" · "), "muted");
  if (detail.known) add(box, "p", `Known issue: ${detail.known}`);
  if (detail.intermittent) add(box, "p", "Intermittent: it did not recur alone in a fresh worker.");
  if (detail.checks) add(box, "pre", detail.checks);
  for (const [check, picture] of Object.entries(detail.pictures ?? {})) drawPicture(box, check, picture);
  for (const [title, text] of [["Repeat", detail.repeat], ["Call", detail.call], ["Case", detail.yaml]]) {
    if (!text) continue;
    add(box, "h3", title);
    add(box, "pre", text, title === "Repeat" ? "command" : "");
  }
}

function drawMore() {
  const shown = list.childElementCount;
  for (const row of matching.slice(shown, shown + PAGE)) {
    const [caseIndex, backend, outcomeIndex, note, , mark] = row;
    const [name, , line] = data.cases[caseIndex];
    const outcome = data.outcomes[outcomeIndex];
    const details = add(list, "details");
    const summary = add(details, "summary");
    add(add(summary, "span", `${SIGNS[outcome] ?? "✗"} ${outcome}`, `verdict ${outcome}`), "small", data.texts[mark]);
    add(summary, "span", data.backends[backend]);
    const about = add(summary, "span", name);
    add(about, "small", line);
    add(about, "small", data.texts[note]);
    details.addEventListener("toggle", () => drawDetail(details, row), { once: true });
  }
  more.hidden = list.childElementCount >= matching.length;
}

function applyFilter(filter) {
  const [backend, verdict, feature, group, q] =
    ["backend", "verdict", "feature", "group", "q"].map((key) => filter.get(key) ?? "");
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  const featureIndex = data.features.indexOf(feature);
  matching = data.rows.filter(([caseIndex, backendIndex, outcomeIndex, note, , mark, rowGroup]) => {
    const outcome = data.outcomes[outcomeIndex];
    return (!backend || data.backends[backendIndex] === backend)
      && (!verdict || [outcome, data.texts[mark], outcome in SIGNS ? "" : "unexpected"].includes(verdict))
      && (!feature || data.cases[caseIndex][4].includes(featureIndex))
      && (!group || rowGroup === Number(group))
      && words.every((word) => searchable[caseIndex].includes(word) || lowered[note].includes(word));
  });
  const counts = [matching.length, data.rows.length].map((count) => count.toLocaleString("en"));
  document.getElementById("count").textContent = `${counts.join(" of ")} results${group ? ", from one group" : ""}.`;
  document.getElementById("clear").hidden = !filter.size;
  list.replaceChildren();
  drawMore();
}

function followAddress() {
  const filter = new URLSearchParams(location.hash.slice(1));
  for (const field of form.elements) field.value = filter.get(field.name) ?? "";
  applyFilter(filter);
  if (filter.size) document.getElementById("cases").scrollIntoView();
}

function followForm() {
  const filter = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", `#${filter}`);
  applyFilter(filter);
}

form.addEventListener("input", followForm);
form.addEventListener("submit", (event) => event.preventDefault());
document.getElementById("clear").addEventListener("click", (event) => {
  event.preventDefault();
  form.reset();
  followForm();
});
more.addEventListener("click", drawMore);
window.addEventListener("hashchange", followAddress);
followAddress();
