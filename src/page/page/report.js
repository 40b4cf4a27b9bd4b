// Sets the report of `irdump crash`, `run` or `compare` in type. Every line of it is shown.

function drawReport(element, text) {
  const field = (kind, label, value) => h(`div.field${kind}`, h("", label), h("code", value));
  const draw = (line) => {
    let match;
    if ((match = /^ {0,2}([A-Z][a-z]+): +(.*)/s.exec(line))) {
      return field(/Signal|Message|Error/.test(match[1]) ? ".cause" : "", match[1], match[2]);
    }
    if ((match = /^ {2}(#\d+|\.\.\.) +(.*)/s.exec(line)))
      return field(".frame", match[1], match[2]);
    if ((match = /^ {4}([> ]) (.*)/s.exec(line))) {
      const code = Object.assign(highlight(match[2]), { title: match[2] });
      code.className = match[1] === ">" ? "quote culprit" : "quote";
      return code;
    }
    if (/^ {0,2}[+-]/.test(line))
      return h(line.trim()[0] === "+" ? "div.added" : "div.removed", h("code", line));
    if (line.startsWith("@@")) return h("div", h("code", line));
    return /^\S/.test(line) ? h("h3", line) : h("div", h("code", line));
  };
  element.replaceChildren(...text.split("\n").filter(Boolean).map(draw));
}
