// Which results a view holds. A view is the address's parameters.
const SIGNS = { pass: "✓", known: "△", unsupported: "∅" };
const FILTERS = ["backend", "verdict", "feature", "group", "members", "issue", "q"];
let data;

// Under a check's feature, a result counts by that check alone, as in the heat map.
function stateOf(row, feature) {
  const outcome = textOf(data.rows.outcome, row);
  return Object.hasOwn(data.checkOf, feature) ? JSON.parse(textOf(data.rows.states, row))[feature] : outcome;
}

const issuesOf = (row) => textOf(data.rows.issues, row).split(" ").filter(Boolean);

// From 1, or 0 if this report has no such group or issue.
const numberOf = (view, key) => data.addresses[key].indexOf(view.get(key)) + 1;

function commandOf(row) {
  const name = data.cases.name[data.rows.case[row]];
  return textOf(data.rows.repeat, row).split("\x01").join(name.slice(name.indexOf("[") + 1, -1));
}

function hasVerdict(row, word, feature) {
  const state = stateOf(row, feature);
  return [state, textOf(data.rows.mark, row), Object.hasOwn(SIGNS, state) ? "" : "unexpected"].includes(word);
}

// Whether an address from another night names a group or an issue that this one lacks.
const isLost = (view, key) => Object.hasOwn(data.addresses, key) && view.has(key) && !numberOf(view, key);

// Each filter of a view: its words, its test of a row, and the view without it.
function filtersOf(view) {
  const { cases, rows } = data;
  const feature = view.get("feature");
  const [group, issue] = ["group", "issue"].map((key) => numberOf(view, key));
  // An address lists its group's cases, as on another night they may be in no group.
  const [, backend, listed] = view.get("members")?.match(/^(.*):(.*)$/) ?? [];
  const ids = new Set(listed?.split("."));
  const isMember = (row) => data.backends[rows.backend[row]] === backend && ids.has(cases.id[rows.case[row]].slice(0, 8));
  const counts = (key) => (key === "members" ? !view.get("group") : !isLost(view, key) || (key === "group" && listed));
  const tests = {
    backend: (name) => (row) => data.backends[rows.backend[row]] === name,
    feature: (name) => (row) => textOf(cases.features, rows.case[row]).split("|").includes(name),
    verdict: (word) => (row) => hasVerdict(row, word, feature),
    group: () => (row) => (group > 0 && rows.group[row] === group) || isMember(row),
    members: () => isMember,
    issue: () => (row) => issuesOf(row).includes(`${issue}`),
  };
  const terms = termsOf(view.get("q") ?? "");
  return [
    ...Object.keys(tests).filter((key) => view.get(key) && counts(key)).map((key) => ({
      words: key === "members" ? "the listed cases" : `the ${key} ${view.get(key)}`,
      test: tests[key](view.get(key)),
      without: changed(view, { [key]: "" }),
    })),
    ...terms.map((term) => ({
      ...term,
      words: `the text “${term.words}”`,
      without: changed(view, { q: terms.filter((other) => other !== term).map(({ words }) => words).join(" ") }),
    })),
  ];
}

function rowsPassing(filters) {
  const all = [...(data.rows.case ?? []).keys()];
  return all.filter((row) => filters.every(({ test }) => test(row)));
}

// A view with other filters has no case open, unless the changes say so.
function changed(view, changes) {
  const dropped = changes.group === "" ? { members: "" } : {};
  const entries = Object.entries({ ...Object.fromEntries(view), case: "", on: "", ...dropped, ...changes });
  return new URLSearchParams(entries.filter(([, value]) => value));
}
