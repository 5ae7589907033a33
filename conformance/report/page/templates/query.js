// Reads the text of a search as terms. Each has its words, and a test of a row or else a complaint.
const SIZE_KEY = "batch|(?:in_|out_)?channels|groups|input|kernel|stride|dilation|(?:output[_ ])?padding";
const PADDING_NAME = "valid|same_lower|same|causal_frames|causal|full";
const VERDICT = /^(pass|known|unsupported|fail|error|timeout|crash|unexpected|regression|fixed|new|flaky)$/;
const OPERATOR = "<=|>=|==|!=|[<>=≤≥]";
// A size is above a number if it is so on some axis, and at most that number if it is so on all.
const RELATIONS = {
  ">": (values, n) => values.some((value) => value > n),
  "≥": (values, n) => values.some((value) => value >= n),
  "<": (values, n) => values.every((value) => value < n),
  "≤": (values, n) => values.every((value) => value <= n),
  "!=": (values, n) => !values.includes(n),
};

const textOf = (column, index) => data.texts[column[index]];
const plain = (text) => text.toLowerCase().replaceAll("×", "x").replaceAll("→", "->").replace(/[=_]/g, " ");
const escaped = (text) => text.replace(/[^\w\s]/g, (sign) => (/[\\^$.*+?()[\]{}|/]/.test(sign) ? `\\${sign}` : sign));
const caseText = (column, row) => textOf(data.cases[column], data.rows.case[row]);
const nameOf = (row) => data.cases.name[data.rows.case[row]];

// Many rows share each text, so the answers are kept.
function remembered(test) {
  const answers = new Map();
  return (text) => answers.get(text) ?? answers.set(text, test(text)).get(text);
}

function pastedTest(text) {
  const bare = (written) => written.replace(/['"]/g, "");
  return (row) => [commandOf(row), nameOf(row)].some((written) => bare(written).includes(bare(text)));
}

// It starts where a word does, and a number in it is a whole number.
function textTest(term) {
  const words = plain(term);
  const start = /^\w/.test(words) ? "(?<![a-z0-9])" : "";
  const pattern = new RegExp(start + escaped(words) + (/\d$/.test(words) ? "(?![0-9]|x[0-9])" : ""));
  const has = remembered((text) => pattern.test(plain(text)));
  const { rows } = data;
  return (row) =>
    has(data.backends[rows.backend[row]]) ||
    [rows.outcome, rows.mark, rows.note, rows.failing, rows.issueIds].some((column) => has(textOf(column, row))) ||
    ["keys", "line", "place", "description", "source", "features"].some((column) => has(caseText(column, row))) ||
    issuesOf(row).some((number) => data.issues[number - 1].some(has)) ||
    pattern.test(plain(`${nameOf(row)} ${data.cases.id[rows.case[row]]}`));
}

function valuesOf(phrases, key) {
  const own = phrases.split(" | ").map((phrase) => phrase.replaceAll("×", "x").split(" "));
  return own.filter(([name]) => name === key || (key === "channels" && name.endsWith(key))).map(([, value]) => value);
}

function keyTest(key, operator, value) {
  const relation = RELATIONS[operator.replace(">=", "≥").replace("<=", "≤")];
  const wanted = value.replaceAll("×", "x");
  const fits = remembered((phrases) => {
    const values = valuesOf(phrases, key);
    return relation ? relation(values.map(Number).filter((n) => !Number.isNaN(n)), Number(value)) : values.includes(wanted);
  });
  const named = (row) => nameOf(row).toLowerCase().split(/[[\],]/).includes(`${key}=${value}`);
  return (row) => fits(caseText("keys", row)) || (!relation && named(row));
}

function labelTest(label, holds) {
  const has = remembered((labels) => labels.split("|").includes(label));
  return (row) => has(caseText("labels", row)) === holds;
}

function wordTerm(word) {
  if (VERDICT.test(word)) return { test: (row) => hasVerdict(row, word) };
  // A backend's name means just that, and not a text that mentions it.
  const backend = data.backends.findIndex((name) => name.toLowerCase() === word);
  if (backend >= 0) return { test: (row) => data.rows.backend[row] === backend };
  if (!/^\d+([x×]\d+)+$/.test(word)) return { test: textTest(word), isText: true };
  // A bare size is a kernel's or an input's, and not a stride's.
  const tests = ["kernel", "input"].map((key) => keyTest(key, "=", word));
  return { test: (row) => tests.some((test) => test(row)) };
}

// Each is a pattern for the start of the text, and what it makes of a match. The first that fits counts.
function readers() {
  const labels = new Map(data.labels.map((label) => [label.toLowerCase(), label]));
  const known = [...labels.keys()].sort((one, other) => other.length - one.length);
  const anyLabel = known.map((label) => escaped(label).replace(">", "[>≤]").replaceAll(" ", "\\s+")).join("|");
  const end = "(?=[\\s,:]|$)";
  const ofLabel = (_, not, words) => {
    const label = labels.get(words.replace("≤", ">").replace(/\s+/g, " "));
    return { test: labelTest(label, Boolean(not) === words.includes("≤")) };
  };
  const ofKey = (_, key, operator, value) => ({ test: keyTest(key.replace(" ", "_"), operator ?? "=", value) });
  return [
    ['"([^"]+)"', (_, text) => ({ test: textTest(text) })],
    [`(${SIZE_KEY})\\s*(${OPERATOR})?\\s*(-?\\d+)${end}`, ofKey],
    [`(${SIZE_KEY})\\s*(==?)?\\s*(\\d+(?:[x×]\\d+)+|${PADDING_NAME})${end}`, ofKey],
    [`(not\\s+)?(${anyLabel})${end}(?!\\s*(?:${OPERATOR}))`, ofLabel],
    ["(\\w+)\\s*(==?)\\s*([^\\s,<>=]+)", ofKey],
    [`\\w*\\s*(?<!-)(?:${OPERATOR})\\s*\\w*|not\\s+\\w+|or${end}`, () => ({ test: () => false, isLost: true })],
    ["[^\\s,]+", (word) => wordTerm(word.replace(/:$/, ""))],
  ].map(([pattern, read]) => [new RegExp(`^(?:${pattern})`), read]);
}

function termsOf(query) {
  if (/::|\w\[/.test(query)) return [{ words: query.trim(), test: pastedTest(query.trim()) }];
  // A group's condition is followed by its counts.
  const whole = query.toLowerCase().replace(/: [\d,]+ of the [\d,]+ that fail.*/, "").replace(/^\s*where\s+/, "").trim();
  const [terms, all] = [[], readers()];
  for (let rest = whole; (rest = rest.replace(/^(?:[\s,:]|and(?=\s))+/, "")); ) {
    const [pattern, read] = all.find(([one]) => one.test(rest));
    const match = rest.match(pattern);
    terms.push({ words: match[0].trim(), ...read(...match) });
    rest = rest.slice(match[0].length);
  }
  // A line that the page prints, such as a diagnosis, is looked for whole.
  if (terms.length > 2 && terms.some((term) => term.isText || term.isLost)) {
    const printed = { words: `"${whole}"`, test: textTest(whole) };
    if (rowsPassing([printed]).length) return [printed];
  }
  return terms;
}
