// Which results a view holds. A view is the address's parameters.
const SIGNS = { pass: "✓", known: "△", unsupported: "∅" };
const FILTERS = ["backend", "verdict", "feature", "group", "issue", "q"];
const KEY_WORD = /^(batch|(in_|out_)?channels|groups|input|kernel|stride|dilation|(output_)?padding)$/;
const PADDING_NAME = /^(valid|same|same_lower|causal|full)$/;
const VERDICT = /^(pass|known|unsupported|fail|error|timeout|crash|unexpected|regression|fixed|new|flaky)$/;
let data;

const textOf = (column, index) => data.texts[column[index]];
const plain = (text) => text.toLowerCase().replaceAll("×", "x").replaceAll("→", "->").replace(/[=_]/g, " ");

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

// What is pasted from a case's command is looked for whole.
const isPasted = (query) => /::|\w\[/.test(query);

// A key and the value after it are one term, as in "stride 3".
function termsOf(query) {
  if (isPasted(query)) return [query.trim()];
  const terms = [];
  for (const word of query.toLowerCase().match(/"[^"]+"|\S+/g) ?? []) {
    const isValue = /^-?\d/.test(word) || (PADDING_NAME.test(word) && terms.at(-1) === "padding");
    if (isValue && KEY_WORD.test(terms.at(-1))) terms.push(`${terms.pop()} ${word}`);
    else terms.push(word.replace(/^"(.+)"$|[,:]$/, "$1"));
  }
  return terms.filter(Boolean);
}

// A term starts where a word does, and a number in it is a whole number.
function termTest(term) {
  if (isPasted(term)) {
    const bare = (text) => text.replace(/['"]/g, "");
    return (row) => [commandOf(row), data.cases.name[data.rows.case[row]]].some((text) => bare(text).includes(bare(term)));
  }
  // A verdict or a backend means just that, and not a text that mentions it.
  if (VERDICT.test(term)) return (row) => hasVerdict(row, term);
  if (data.backends.some((name) => name.toLowerCase() === term)) {
    return (row) => data.backends[data.rows.backend[row]].toLowerCase() === term;
  }
  const words = plain(term);
  // A bare size is a kernel's or an input's, and not a stride's.
  if (/^\d+(x\d+)+$/.test(words)) {
    const tests = ["kernel", "input"].map((key) => termTest(`${key} ${words}`));
    return (row) => tests.some((test) => test(row));
  }
  const start = /^\w/.test(words) ? "(?<![a-z0-9])" : "";
  const end = /\d$/.test(words) ? "(?![0-9]|x[0-9])" : words === "padding same" ? "(?! lower)" : "";
  // "padding 1" is no part of "output_padding 1".
  const own = words.startsWith("padding ") ? "(?<!output )" : "";
  const pattern = new RegExp(own + start + words.replace(/[^\w\s]/g, "\\$&") + end);
  const known = new Map();
  const has = (column, index) => {
    if (!known.has(column[index])) known.set(column[index], pattern.test(plain(textOf(column, index))));
    return known.get(column[index]);
  };
  const { cases, rows } = data;
  const ofShape = (row) => has(cases.keys, rows.case[row]) || has(cases.line, rows.case[row]);
  // These say what the case is, so a description that mentions them does not count.
  const [key, value] = term.split(/[ =]/);
  if (value && KEY_WORD.test(key)) return (row) => has(cases.keys, rows.case[row]);
  if (/^b?float\d\d$/.test(words)) return ofShape;
  const backends = data.backends.map((name) => pattern.test(plain(name)));
  const issues = data.issues.map((parts) => pattern.test(plain(parts.join(" "))));
  return (row) =>
    backends[rows.backend[row]] ||
    ofShape(row) ||
    [rows.outcome, rows.mark, rows.note, rows.failing, rows.issueIds].some((column) => has(column, row)) ||
    [cases.place, cases.description, cases.source, cases.features].some((column) => has(column, rows.case[row])) ||
    issuesOf(row).some((number) => issues[number - 1]) ||
    pattern.test(plain(`${cases.name[rows.case[row]]} ${cases.id[rows.case[row]]}`));
}

// Whether an address from another night names a group or an issue that this one lacks.
const isLost = (view, key) => Object.hasOwn(data.addresses, key) && view.has(key) && !numberOf(view, key);

// Each filter of a view: its words, its test of a row, and the view without it.
function filtersOf(view) {
  const { cases, rows } = data;
  const feature = view.get("feature");
  const [group, issue] = ["group", "issue"].map((key) => numberOf(view, key));
  const tests = {
    backend: (name) => (row) => data.backends[rows.backend[row]] === name,
    feature: (name) => (row) => textOf(cases.features, rows.case[row]).split("|").includes(name),
    verdict: (word) => (row) => hasVerdict(row, word, feature),
    group: () => (row) => rows.group[row] === group,
    issue: () => (row) => issuesOf(row).includes(`${issue}`),
  };
  const terms = termsOf(view.get("q") ?? "");
  const quoted = (term) => (termsOf(term).length > 1 ? `"${term}"` : term);
  return [
    ...Object.keys(tests).filter((key) => view.get(key) && !isLost(view, key)).map((key) => ({
      words: `the ${key} ${view.get(key)}`,
      test: tests[key](view.get(key)),
      without: changed(view, { [key]: "" }),
    })),
    ...terms.map((term) => ({
      words: `the text “${term}”`,
      test: termTest(term),
      without: changed(view, { q: terms.filter((other) => other !== term).map(quoted).join(" ") }),
    })),
  ];
}

function rowsPassing(filters) {
  const all = [...(data.rows.case ?? []).keys()];
  return all.filter((row) => filters.every(({ test }) => test(row)));
}

// A view with other filters has no case open, unless the changes say so.
function changed(view, changes) {
  const entries = Object.entries({ ...Object.fromEntries(view), case: "", on: "", ...changes });
  return new URLSearchParams(entries.filter(([, value]) => value));
}
