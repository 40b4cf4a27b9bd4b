// Finds a value's definition and uses in printed IR.
//
// MLIR's printer indents each region, and reuses a name only in regions that cannot see each
// other. So a name means the definition in the nearest region around it, whatever the dialect.

/** A block's label is printed one level out from its ops. Blank lines belong anywhere. */
function depthOf(line) {
  const indent = line.search(/\S/);
  return indent < 0 ? Infinity : line[indent] === "^" ? indent + 2 : indent;
}

/** The lines that open the regions around line `at`, innermost first. */
function* openers(lines, at) {
  for (let depth = depthOf(lines[at]); at >= 0 && depth > 0; at--) {
    if (depthOf(lines[at]) < depth) {
      depth = depthOf(lines[at]);
      yield at;
    }
  }
}

/** The line after the last of the region that line `opener` opens; -1 opens the whole text. */
function regionEnd(lines, opener) {
  if (opener < 0) return lines.length;
  const depth = depthOf(lines[opener]);
  let end = opener + 1;
  while (end < lines.length && depthOf(lines[end]) > depth) end++;
  return end;
}

function mentions(line, name) {
  if (!line.includes(name)) return [];
  return tokenize(line).filter((token) => token.kind === "value" && token.text === name);
}

/** Whether the line has `name` as an op's result or a block's argument. */
function defines(line, name) {
  const [first] = mentions(line, name);
  return first && (first.from < RESULTS.exec(line)[0].length || /^\s*\^/.test(line));
}

/** `{name, definition, uses}` for the value `name` of line `at`. The definition may be null. */
function findValue(lines, at, name) {
  const value = (definition, from, to) => {
    const uses = [];
    for (let line = from; line < to; line++) {
      if (mentions(lines[line], name).length > (line === definition ? 1 : 0)) uses.push(line);
    }
    return { name, definition, uses };
  };
  const around = [...openers(lines, at)];
  let inside = at;
  for (const opener of [...around, -1]) {
    const [depth, end] = [depthOf(lines[inside]), regionEnd(lines, opener)];
    for (let line = opener + 1; line < end; line++) {
      if (depthOf(lines[line]) === depth && defines(lines[line], name))
        return value(line, opener + 1, end);
    }
    inside = opener;
  }
  // Custom forms name a region's arguments on the line that opens it, as `func.func` does.
  const header = [at, ...around].findLast(
    (line) => mentions(lines[line], name).length && regionEnd(lines, line) > line + 1,
  );
  if (header !== undefined) return value(header, header, regionEnd(lines, header));
  return value(null, at, at + 1);
}

/** The nearest line around line `at` that names a symbol, as a function's first line does. */
function enclosingSymbol(lines, at) {
  for (const opener of openers(lines, at)) {
    const start = lines[opener].slice(0, MAX_COLUMNS);
    const symbol = /^\s*([\w.]+ )(?:\w+ )*(@[\w$.-]+)|^\s*"([\w.]+)".* sym_name = "([^"]*)"/.exec(
      start,
    );
    if (symbol) return symbol[1] ? symbol[1] + symbol[2] : `${symbol[3]} @${symbol[4]}`;
  }
  return "";
}
