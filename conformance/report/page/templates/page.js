// The address is the view: links and the form change it, and the page follows it.
const PAGE = 100;
// The list is drawn down to a case that is opened, if that is no further than this.
const FURTHEST = 1000;
const byId = (id) => document.getElementById(id);
const [form, list, more] = ["filter", "rows", "more"].map(byId);
// An address with no = in it names a section.
const sectionName = () => (location.hash.includes("=") ? "" : location.hash.slice(1));
const currentView = () => new URLSearchParams(sectionName() ? "" : location.hash.slice(1));
const addressOf = (row) => ({ case: data.cases.id[data.rows.case[row]], on: data.backends[data.rows.backend[row]] });
let matching = [];
// The filters that the list was drawn for.
let drawn = null;
// If the last step in the history came from typing: whether that made the search longer or shorter.
let typing = "";

function drawMore() {
  const shown = list.childElementCount;
  for (const row of matching.slice(shown, shown + PAGE)) drawRow(list, row, currentView().get("feature"));
  more.hidden = list.childElementCount >= matching.length;
}

function explainEmptiness(filters) {
  const box = byId("empty");
  if (!filters.length) add(box, "p", "This report holds no results.");
  const hopeless = filters.filter((filter) => !rowsPassing([filter]).length);
  if (filters.length && !hopeless.length) add(box, "p", "No result fits all of these filters together.");
  for (const filter of hopeless.length ? hopeless : filters) {
    const count = rowsPassing(filters.filter((other) => other !== filter)).length;
    const line = add(box, "p", hopeless.length ? `No result has ${filter.words}. ` : "");
    if (count) addLink(line, `Without ${filter.words}: ${count.toLocaleString("en")}`, `#${filter.without}`);
  }
}

function drawList(view) {
  const filters = filtersOf(view);
  matching = rowsPassing(filters);
  const counts = [matching.length, data.rows.case?.length ?? 0].map((count) => count.toLocaleString("en"));
  const check = Object.hasOwn(data.checkOf, view.get("feature")) && data.checkOf[view.get("feature")];
  byId("count").textContent = `${counts.join(" of ")} results${check ? `, each by its check ${check}` : ""}.`;
  byId("clear").hidden = !filters.length;
  for (const id of ["within", "empty", "rows"]) byId(id).replaceChildren();
  const listed = view.get("members") && "the cases that the address lists";
  const names = { group: data.groups[numberOf(view, "group") - 1] ?? listed, issue: data.issues[numberOf(view, "issue") - 1]?.[0] };
  for (const key of ["group", "issue"].filter((key) => names[key])) {
    const chip = add(byId("within"), "span", `Within the ${key}: ${names[key]} `, "chip");
    addLink(chip, `Leave the ${key}`, `#${changed(view, { [key]: "" })}`);
  }
  for (const { words } of filters.filter((filter) => filter.isLost)) {
    const advice = "Compare a size with a number, as in stride > 1. All terms must hold, and quotes make a phrase.";
    add(byId("empty"), "p", `We do not understand ${words}. ${advice}`, "notice");
  }
  if (!matching.length) explainEmptiness(filters);
  drawMore();
}

const warn = (text) => add(byId("lost"), "p", text, "notice");

// Returns the opened case's element. Unless it was opened in this list, it is put on top.
function openCase(view) {
  const isWanted = (row) => Object.entries(addressOf(row)).every(([key, value]) => view.get(key) === value);
  const wanted = view.has("case") ? rowsPassing([]).find(isWanted) : undefined;
  const place = matching.indexOf(wanted);
  if (view.has("case") && wanted === undefined) warn("The case in this address is not in this report.");
  if (wanted !== undefined && place < 0) warn("The case in this address no longer fits its filter, and is shown first.");
  if (wanted !== undefined && place && (place < 0 || !history.state || place >= Math.max(FURTHEST, list.childElementCount))) {
    matching = [wanted, ...matching.filter((row) => row !== wanted)];
    list.replaceChildren();
    drawMore();
    drawn = null;
  }
  while (matching.indexOf(wanted) >= list.childElementCount) drawMore();
  let opened = null;
  for (const details of list.children) {
    const row = Number(details.dataset.row);
    details.open = row === wanted;
    if (details.open && details.childElementCount === 1) drawDetail(details, row);
    if (details.open) opened = details;
  }
  return opened;
}

function follow(moveFocus) {
  const view = currentView();
  for (const field of form.elements) {
    const value = view.get(field.name) ?? "";
    if (field.value !== value) field.value = value;
  }
  const filters = JSON.stringify(FILTERS.map((key) => view.get(key)));
  if (filters !== drawn) drawList(view);
  drawn = filters;
  byId("lost").replaceChildren();
  for (const key of ["group", "issue"].filter((key) => isLost(view, key))) {
    warn(`The ${key} in this address is not in this report: ${view.get(key)}.`);
    if (key === "group" && view.get("members")) warn("Its cases are shown as they are in this report.");
  }
  const opened = openCase(view);
  // On the way back, the browser would scroll to where the case was before the list was drawn anew.
  history.scrollRestoration = opened ? "manual" : "auto";
  if (!moveFocus) return;
  if (sectionName()) return showSection(sectionName());
  ((opened ?? list.firstElementChild)?.firstElementChild ?? byId("count")).focus({ preventScroll: true });
  (opened && !byId("lost").childElementCount ? opened : byId("cases")).scrollIntoView();
}

function showSection(name) {
  if (!byId(name)) warn(`This report has no section “${name}”.`);
  (byId(name) ?? byId("cases")).scrollIntoView();
  if (name === "cases") form.elements.q.focus({ preventScroll: true });
}

// It is made from the first result, so that it finds something.
function suggestSearch() {
  if (!data.rows.case) return;
  const phrases = textOf(data.cases.keys, data.rows.case[0]).split(" | ");
  const words = ["kernel", "stride"].map((key) => phrases.findLast((phrase) => phrase.startsWith(`${key} `)));
  form.elements.q.placeholder = `such as: ${data.backends[data.rows.backend[0]]} ${words.join(" ")}`;
}

// A search is one step in the history. To shorten it, or to replace it, begins the next.
function go(view, { moveFocus = false, typed = false } = {}) {
  const [before, now] = [currentView(), view].map((one) => one.get("q") ?? "");
  const way = !typed ? "" : now.startsWith(before) || !before.startsWith(now) ? "longer" : "shorter";
  const goesOn = way && (typing === "shorter" || (typing === way && now.startsWith(before)));
  if (`${view}` !== `${currentView()}`) history[goesOn ? "replaceState" : "pushState"]({ opened: "here" }, "", `#${view}`);
  typing = way;
  follow(moveFocus);
}

async function copy(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  // The clipboard is closed to a page that is served without TLS.
  const copied = await navigator.clipboard?.writeText(command.textContent).then(() => true, () => false);
  button.textContent = copied ? "Copied" : "Press Ctrl+C";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function onClick(event) {
  const [link, summary, button] = ['a[href^="#"]', "#rows summary", ".copyable button"].map((s) => event.target.closest(s));
  if (button) copy(button);
  if (!(link || summary) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link?.hash === "#cases") return showSection("cases");
  if (link) return go(new URLSearchParams(link.hash.slice(1)), { moveFocus: true });
  const details = summary.parentElement;
  go(changed(currentView(), details.open ? {} : addressOf(Number(details.dataset.row))));
  summary.scrollIntoView({ block: "nearest" });
}

async function start() {
  const bytes = Uint8Array.from(atob(byId("data").textContent), (character) => character.charCodeAt(0));
  data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  form.addEventListener("input", ({ target }) =>
    go(changed(currentView(), { [target.name]: target.value }), { typed: target.name === "q" }));
  form.elements.q.addEventListener("change", () => (typing = ""));
  more.addEventListener("click", () => {
    const next = list.childElementCount;
    drawMore();
    list.children[next].firstElementChild.focus();
  });
  document.addEventListener("click", onClick);
  suggestSearch();
  window.addEventListener("popstate", () => {
    typing = "";
    follow(Boolean(location.hash.slice(1)));
  });
  follow(Boolean(location.hash.slice(1)));
}

form.addEventListener("submit", (event) => event.preventDefault());
start();
