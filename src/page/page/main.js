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
  $("totals").textContent = `${count(steps.length, "step")}, ${grouped(changed)} ${app.isPair ? "differ" : "with changes"}`;
  $("side").hidden = $("views").hidden = false;
  $("search-steps").hidden = app.isPair;
  $("aliases").hidden = !aliases.texts.size;
  connectToggle("aliases", (areShown) => app.showAliases(areShown));
  const button = (view) =>
    h("button", { value: view, onclick: () => app.switchTo(view) }, app.titles[view][0]);
  $("views").append(...app.views.map(button));
  $("filter").oninput = () => app.filterSteps();
  $("search").addEventListener("input", () => app.searchSteps());
  connectToggle("changed-only", () => app.filterSteps());
  connectToggle("search-steps", () => app.searchSteps());
  app.filterSteps();

  const by = (direction, accept) => () => app.stepBy(direction, accept);
  const matters = (step) => step.changed || step.failed;
  const views = app.views.map((view) => [app.titles[view][1], () => app.switchTo(view)]);
  return [
    ["Next step", { j: by(1), ArrowDown: by(1) }],
    ["Previous step", { k: by(-1), ArrowUp: by(-1) }],
    ["Next, previous step with a change", { J: by(1, matters), K: by(-1, matters) }],
    [
      "Next, previous change or rewrite",
      { "]": () => app.nextChange(1), "[": () => app.nextChange(-1) },
    ],
    [app.views.map((view) => app.titles[view][0]).join(", "), Object.fromEntries(views)],
    ["Aliases, or whole attributes", { l: () => $("aliases").click() }],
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
  aliases.texts = new Map(index.aliases);
  if (index.pairs.length) {
    index.steps = index.pairs.map((it, at) => ({ ...it, number: at + 1, path_ids: it.path }));
    index.report = index.comparison;
  }
  const app = new App(index);
  const clear = () => {
    $("filter").value = "";
    if (app.stepList) app.filterSteps();
    app.choose(null);
  };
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
    ["Clear the selection and the filter", { Escape: clear }],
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
