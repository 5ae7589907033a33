// Draws one result: its line, and what it opens to.
function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function addLink(parent, text, address) {
  return Object.assign(add(parent, "a", text), { href: address, rel: "noreferrer" });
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
        // The stored difference is 0 wherever it lies within the bound.
        const off = Number((picture.actual[y][x] - picture.expected[y][x]).toPrecision(4));
        const tolerated = part === "difference" && !wrong && Boolean(off);
        const strength = Math.min(Math.abs(value) / peak, 1) * 0.5;
        const cell = add(row, "td", tolerated ? `(${off})` : value, wrong ? "wrong" : tolerated ? "tolerated" : "");
        cell.style.background = `rgba(${value < 0 ? "60,130,240" : "240,140,30"},${Number.isNaN(strength) ? 0.5 : strength})`;
      });
    });
  }
  if (box.querySelector(".tolerated")) add(parent, "p", "A difference in brackets is within the bound.", "muted");
}

function drawDetail(parent, row) {
  const { cases, rows } = data;
  const [index, extras] = [rows.case[row], data.extras[row] ?? {}];
  const box = add(parent, "div", "", "detail");
  const command = commandOf(row);
  if (command) {
    const line = add(box, "div", "", "copyable");
    add(line, "pre", command, "command").tabIndex = 0;
    add(line, "button", "Copy").type = "button";
  }
  add(box, "p", textOf(rows.since, row), textOf(rows.mark, row) === "flaky" ? "notice" : "");
  add(box, "pre", textOf(rows.checks, row) || "The adapter has none of this case's checks.");
  for (const number of issuesOf(row)) {
    const [title, address, description] = data.issues[number - 1];
    const about = add(box, "p", `Known issue: ${title}. `);
    addLink(about, "Its cases", `#${new URLSearchParams({ issue: data.addresses.issue[number - 1] })}`);
    if (address) about.append(" · ", addLink(about, "Upstream report", address));
    if (description) add(box, "p", description, "muted");
  }
  if (extras.intermittent) add(box, "p", "Intermittent: it did not recur in a fresh worker.");
  add(box, "p", textOf(cases.description, index));
  const place = add(box, "p", `${textOf(cases.place, index)} · id ${cases.id[index].split(".")[0]} `, "muted");
  const source = textOf(cases.source, index);
  if (source) place.append("· ", /^https?:\/\/\S+$/.test(source) ? addLink(place, source, source) : source);
  for (const [check, picture] of Object.entries(extras.pictures ?? {})) drawPicture(box, check, picture);
  for (const [title, text] of [["Call", extras.call], ["Implementation", extras.implementation], ["Case", extras.yaml]]) {
    if (!text) continue;
    add(box, "h3", title);
    add(box, "pre", text);
  }
}

function drawRow(parent, row, feature) {
  const { cases, rows } = data;
  const state = stateOf(row, feature);
  const details = add(parent, "details");
  details.dataset.row = row;
  const summary = add(details, "summary");
  const sign = Object.hasOwn(SIGNS, state) ? SIGNS[state] : "✗";
  add(add(summary, "span", `${sign} ${state}`, `verdict ${state}`), "small", textOf(rows.mark, row));
  add(summary, "span", data.backends[rows.backend[row]]);
  const about = add(summary, "span", cases.name[rows.case[row]]);
  add(about, "small", textOf(cases.line, rows.case[row]));
  const issues = textOf(rows.issueIds, row) || issuesOf(row).map((number) => data.issues[number - 1][0]).join("; ");
  if (issues) add(about, "small", `known issue: ${issues}`);
  add(about, "small", textOf(rows.note, row));
}
