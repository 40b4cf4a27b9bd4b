// Splits a line of MLIR into tokens, in generic or any custom form, and colours them.

const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"?`;
const TOKEN_KINDS = Object.entries({
  comment: String.raw`\/\/.*`,
  string: STRING,
  mark: String.raw`<<[^<>]*(?:<[^<>]*>[^<>]*)*>>`,
  value: String.raw`%[\w$.-]+`,
  block: String.raw`\^[\w$.-]+`,
  symbol: String.raw`@(?:[\w$.-]+|${STRING})`,
  attribute: String.raw`#[\w$.-]+`,
  type: String.raw`![\w$.-]+|(?:[\d?]+x)+\w*|(?:[su]?i\d+|[bt]?f\d+\w*|index|none)\b(?![.$])|(?:tensor|memref|vector|complex|tuple)(?=<)`,
  "number-literal": String.raw`0x[\da-fA-F]+|-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?|(?:true|false)\b`,
  word: String.raw`[A-Za-z_][\w$.]*`,
  punctuation: String.raw`->|\S`,
  space: String.raw`\s+`,
});
const TOKEN = new RegExp(TOKEN_KINDS.map(([, pattern]) => `(${pattern})`).join("|"), "gs");
/** An op's indentation and results. */
const RESULTS = /^\s*(?:%[\w$.:%, -]+ = )?/;
/** How much of a line is drawn. A constant may fill megabytes. */
const MAX_COLUMNS = 3000;

/** `[{kind, text, from}]`, which cover the line. */
function tokenize(line) {
  const nameAt = RESULTS.exec(line)[0].length;
  return Array.from(line.matchAll(TOKEN), (match) => {
    const [text, from] = [match[0], match.index];
    let kind = TOKEN_KINDS[match.indexOf(text, 1) - 1][0];
    const isName = from === nameAt && (kind === "word" || kind === "string");
    if (isName && !/^(?: =|:)/.test(line.substr(from + text.length, 2))) kind = "op";
    return { kind, text, from };
  });
}

/** The line as an element. Each of `ranges`, `{from, to, kind}`, adds a class to its text. */
function highlight(line, ranges = [], columns = MAX_COLUMNS) {
  const code = h("code");
  for (const { kind, text, from } of tokenize(line.slice(0, columns))) {
    const to = from + text.length;
    const touching = ranges.filter((range) => range.from < to && range.to > from);
    const edges = touching.flatMap((range) => [range.from, range.to]);
    const cuts = [...new Set([from, to, ...edges.map((edge) => clamp(edge, from, to))])];
    cuts.sort((a, b) => a - b);
    const pieces = cuts.slice(1).map((end, index) => {
      const [start, piece] = [cuts[index], line.slice(cuts[index], end)];
      const kinds = touching.filter((it) => it.from <= start && it.to >= end).map((it) => it.kind);
      return kinds.length ? h(`.${kinds.join(".")}`, piece) : piece;
    });
    code.append(...(kind === "space" || kind === "word" ? pieces : [h(`.${kind}`, pieces)]));
  }
  if (line.length > columns) {
    const found = ranges.some((range) => range.kind === "found" && range.to > columns);
    code.append(
      h(found ? ".more.found" : ".more", `… ${count(line.length - columns, "more character")}`),
    );
  }
  return code;
}

/** Lines with more tokens than this are not compared. */
const MAX_COMPARED_TOKENS = 400;

/** Where `line` differs from `other`, if the two spell the same op. Values' names do not count. */
function differingRanges(line, other) {
  const [ours, theirs] = [line, other].map((text) =>
    tokenize(text.slice(0, MAX_COLUMNS)).filter((it) => it.kind !== "space"),
  );
  const name = (tokens) => tokens.find((token) => token.kind === "op")?.text;
  if (name(ours) !== name(theirs) || Math.max(ours.length, theirs.length) > MAX_COMPARED_TOKENS)
    return [];
  const same = (a, b) =>
    ours[a].text === theirs[b].text || (ours[a].kind === "value" && theirs[b].kind === "value");
  // The length of the longest common subsequence of each pair of tails.
  const common = Array.from({ length: ours.length + 1 }, () => new Uint16Array(theirs.length + 1));
  for (let a = ours.length - 1; a >= 0; a--) {
    for (let b = theirs.length - 1; b >= 0; b--) {
      common[a][b] = same(a, b)
        ? common[a + 1][b + 1] + 1
        : Math.max(common[a + 1][b], common[a][b + 1]);
    }
  }
  const ranges = [];
  for (let a = 0, b = 0, last = null; a < ours.length;) {
    if (b < theirs.length && same(a, b)) [a, b, last] = [a + 1, b + 1, null];
    else if (b < theirs.length && common[a][b + 1] > common[a + 1][b]) b++;
    else {
      const { from, text } = ours[a++];
      if (!last) ranges.push((last = { from, kind: "differs" }));
      last.to = from + text.length;
    }
  }
  return ranges;
}
