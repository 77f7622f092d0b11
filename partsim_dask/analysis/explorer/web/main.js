// Starting the page: the explorer follows its form and the address, and the figures are drawn.

import { layOut, plot } from "./chart.js";
import {
  field,
  findMeasures,
  form,
  formQuery,
  measureBoxes,
  showChoices,
  turnAxis,
} from "./controls.js";
import { DATA, document, history } from "./data.js";
import { csvOf, listedRows } from "./rows.js";
import { showTable } from "./table.js";
import { element } from "./text.js";
import { readView } from "./view.js";

const TABLE_FIELDS = ["rows", "filter", "everything"];
const SPELL_MILLISECONDS = 150;
// Panels that wait to be drawn. The explorer's go first, and a new choice replaces them.
const waiting = { explorer: [], figures: [] };
let current;
let drawing = false;

/** Draw in spells, so that the page answers the reader in between. Each pause costs a repaint. */
async function drawWaiting() {
  if (drawing) return;
  drawing = document.body.ariaBusy = true;
  try {
    let paused = performance.now();
    for (let next; (next = waiting.explorer.shift() ?? waiting.figures.shift());) {
      await next();
      if (performance.now() - paused < SPELL_MILLISECONDS) continue;
      await new Promise((resume) => setTimeout(resume));
      paused = performance.now();
    }
  } finally {
    drawing = document.body.ariaBusy = false;
  }
}

function show(view, withChart = true) {
  current = view;
  showChoices(view);
  const page = showTable(view);
  field("page").value = page > 1 ? page : "";
  if (!withChart) return;
  waiting.explorer = layOut(document.getElementById("explorer-chart"), view);
  drawWaiting();
}

function followForm(withChart) {
  show({ ...readView(formQuery()), problems: [] }, withChart);
  // A notebook's frame has no address of its own.
  if (location.protocol !== "about:") history.replaceState(null, "", `#${formQuery()}`);
}

/** Show the view that the address holds. An address that only names a section holds none. */
function followAddress() {
  if (!location.hash.includes("=")) return false;
  const asked = new URLSearchParams(location.hash.slice(1));
  // A short address, typed by hand, changes only what it names of the first view.
  const first = asked.has("source") ? [] : [...new URLSearchParams(DATA.view)];
  const kept = first.filter(([name]) => !asked.has(name) && name !== `at.${asked.get("x")}`);
  show(readView([...kept, ...asked]));
  (document.getElementById("explorer") ?? form).scrollIntoView();
  field("statistic").focus({ preventScroll: true });
  return true;
}

form.addEventListener("input", ({ target }) => {
  if (target.id === "find-measure") return findMeasures(target.value);
  if (target.name === "x") turnAxis(current);
  if (target.name === "source") field("guide").checked = true;
  field("page").value = "";
  followForm(!TABLE_FIELDS.includes(target.name));
});
form.addEventListener("submit", (event) => event.preventDefault());

function onClick(selector, act) {
  form.addEventListener("click", ({ target }) => target.matches(selector) && act(target));
}

onClick("#all-measures, #no-measures", ({ id }) => {
  for (const box of measureBoxes()) {
    box.checked = id === "all-measures" && !box.parentElement.hidden;
  }
  followForm(true);
});
onClick("#previous-page, #next-page", ({ id }) => {
  field("page").value = Number(field("page").value || 1) + (id === "next-page" ? 1 : -1);
  followForm(false);
  form.querySelector(".rows").scrollTop = 0;
});
onClick("[data-sort]", (button) => {
  const column = button.parentElement.cellIndex;
  [field("sort").value, field("page").value] = [button.dataset.sort, ""];
  followForm(false);
  form.querySelectorAll("thead th")[column]?.firstElementChild?.focus();
});
onClick("#download", () => {
  const file = new Blob([csvOf(current.source, listedRows(current))], { type: "text/csv" });
  const href = URL.createObjectURL(file);
  element("a", { href, download: `${current.source.key}.csv` }).click();
});
addEventListener("hashchange", followAddress);
// A link to the address that is already there changes nothing, so no event follows it.
addEventListener("click", ({ target }) => target.hash === location.hash && followAddress());

for (const place of document.querySelectorAll("[data-view]")) {
  waiting.figures.push(...layOut(place, readView(place.dataset.view)));
}
for (const place of document.querySelectorAll("[data-plot]")) {
  const { traces, layout } = JSON.parse(place.dataset.plot);
  waiting.figures.push(() => plot(place, traces, layout));
}
if (!followAddress()) show(readView(DATA.view));
