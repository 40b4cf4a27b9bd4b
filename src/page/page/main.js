// Fills in the fixed parts of the page, and connects its controls.

function connectToggle(id, action) {
  $(id).onclick = () => {
    setPressed($(id), !isPressed($(id)));
    action(isPressed($(id)));
  };
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

/** Connects what only a trace has, and returns its keys. */
function connectSteps(app) {
  const { steps } = app.index;
  const changed = steps.filter((step) => step.changed).length;
  $("totals").textContent = `${count(steps.length, "step")}, ${grouped(changed)} with changes`;
  $("side").hidden = $("views").hidden = $("search-steps").hidden = false;
  const button = (view) =>
    h("button", { value: view, onclick: () => app.go({ view }) }, VIEWS[view]);
  $("views").append(...app.views.map(button));
  $("filter").oninput = () => app.filterSteps();
  $("search").addEventListener("input", () => app.searchSteps());
  connectToggle("changed-only", () => app.filterSteps());
  connectToggle("search-steps", () => app.searchSteps());
  app.filterSteps();

  const by = (direction, accept) => () => app.stepBy(direction, accept);
  const matters = (step) => step.changed || step.failed;
  const views = app.views.map((view) => [view[0], () => app.go({ view })]);
  return [
    ["Next step", { j: by(1), ArrowDown: by(1) }],
    ["Previous step", { k: by(-1), ArrowUp: by(-1) }],
    ["Next, previous step with a change", { J: by(1, matters), K: by(-1, matters) }],
    [
      "Next, previous change in the diff",
      { "]": () => app.nextChange(1), "[": () => app.nextChange(-1) },
    ],
    [app.views.map((view) => VIEWS[view]).join(", "), Object.fromEntries(views)],
    ["Filter the passes", { f: () => $("filter").select() }],
    ["Hide the steps that changed nothing", { c: () => $("changed-only").click() }],
  ];
}

function connectReport(report) {
  drawReport($("report"), report);
  $("report").hidden = $("show-report").hidden = false;
  connectToggle("show-report", (isShown) => ($("report").hidden = !isShown));
  return [["Show or hide the report", { r: () => $("show-report").click() }]];
}

function warn(text) {
  $("warnings").append(h("li", text));
  $("warnings").hidden = false;
}

async function main() {
  const index = await loadIndex();
  const app = new App(index);
  document.title = `${index.title} · irdump`;
  $("command").textContent = $("command").title = index.command;
  if (!index.steps.length) $("views").before(h("h2.clip", index.title));
  $("heading").hidden = !index.steps.length;
  index.warnings.forEach(warn);

  $("theme").onclick = switchTheme;
  $("show-help").onclick = () => $("help").showModal();
  $("copy").onclick = () => app.copy();
  $("search").oninput = () => app.search();
  $("search").onkeydown = (event) => {
    if (event.key === "Enter") app.nextMatch(event.shiftKey ? -1 : 1);
  };
  bindKeys([
    ...(index.steps.length ? connectSteps(app) : []),
    ...(index.report ? connectReport(index.report) : []),
    ["Search", { "/": () => $("search").select() }],
    ["Next, previous match", { n: () => app.nextMatch(1), N: () => app.nextMatch(-1) }],
    ["Clear the selection", { Escape: () => app.choose(null) }],
    ["Light or dark", { t: switchTheme }],
    ["These keys", { "?": () => $("help").showModal() }],
  ]);
  addEventListener("hashchange", () => app.follow());
  await app.follow();
}

addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof DamagedFile) event.preventDefault();
  warn(event.reason.message);
  document.body.ariaBusy = false;
});
main();
