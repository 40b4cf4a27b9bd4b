// Searching for plain text, in one listing or in every step.

class Query {
  /** Case matters only if the text has a capital. */
  constructor(text) {
    const source = text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    this.text = text;
    this.pattern = new RegExp(source, text === text.toLowerCase() ? "gi" : "g");
  }

  static of(input) {
    return input.value ? new Query(input.value) : null;
  }

  isIn(text) {
    return text.search(this.pattern) >= 0;
  }

  /** The matches in what is drawn of `line`, and the first one after that. */
  ranges(line) {
    const ranges = [];
    for (const { index, 0: text } of line.matchAll(this.pattern)) {
      ranges.push({ from: index, to: index + text.length, kind: "found" });
      if (index > MAX_COLUMNS) break;
    }
    return ranges;
  }

  countIn(text) {
    let matches = 0;
    for (const _ of text.matchAll(this.pattern)) matches++;
    return matches;
  }
}

/**
 * As `git log -S`: a map from each step that changes the number of matches to that change.
 * It gives up, and returns null, once `isWanted()` is false.
 */
async function searchSteps(steps, query, isWanted) {
  const counts = new Map();
  const matches = async ({ text }) => {
    if (!counts.has(text)) counts.set(text, query.countIn(aliases.asShown(await unpack(PARTS[text]))));
    return counts.get(text);
  };
  const changes = new Map();
  for (const step of steps.filter((step) => step.changed && step.before && step.after)) {
    const change = (await matches(step.after)) - (await matches(step.before));
    if (!isWanted()) return null;
    if (change) changes.set(step, change);
  }
  return changes;
}
