// The filter controls and initialization. The page opens on the highlighted case, or else the top-ranked one.

/** Append `options`, as [value, text], to the select element `id`. Hide it if there is no choice. */
function addOptions(id, options) {
  getElement(id).append(...options.map(([value, text]) => createHtml("option", {value}, text)));
  getElement(id).parentElement.hidden = options.length < 2;
}

/** Lay out the grid in two passes: the note depends on the layout, and its height reduces the grid's. */
function fitGrid() {
  getElement("grid-note").textContent = "";
  for (const step of [updateLayout, renderGridNote, updateLayout, renderGridNote]) step();
}

function applyFilters() {
  const level = data.levels[getElement("level").value];
  const viewSelect = getElement("view");
  viewSelect.options[0].disabled = !level.views.full;
  if (!level.views.full) viewSelect.value = "minimal";
  setFilters(level, level.views[viewSelect.value], getElement("size").value);
  renderLegend();
  fitGrid();
  getElement("grid").scrollTo(layout.width, 0); // The most often flagged cases are on the right.
}

const subsetSizes = [...new Set(data.subsets.map((variables) => variables.length))].sort(compareNumbers);
addOptions("size", [
  ["", "any"],
  ...(subsetSizes.length > 1 ? subsetSizes : []).map((k) => [`${k}-${k}`, k]),
  ...subsetSizes.slice(1, -1).map((k) => [`1-${k}`, `up to ${k}`]),
]);
addOptions("level", data.levels.map((level, index) => [index, level.label]));
getElement("level-name").textContent = data.methods.length > 1 ? "Flagged by" : "Level";
getElement("view").value = data.initialView;
getElement("findings-list").append(...data.otherFindings.map((line) => createHtml("li", {}, line)));
getElement("other-findings").hidden = !data.otherFindings.length;
document.querySelector("main").classList.toggle("no-grid", !data.levels[0].views.minimal.rows.length);

for (const id of ["view", "size", "level"]) {
  getElement(id).addEventListener("change", () => {
    applyFilters();
    if (!state.rows.length && id !== "view") { // The full view may have rows where the minimal one has none.
      getElement("view").value = "full";
      applyFilters();
    }
    scrollToCell(-1, state.cases.indexOf(state.case));
    activateCell(state.subset, state.case, !isMarked(state.subset, state.case));
  });
}
getElement("parallel").addEventListener("change", renderDetail);
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  const query = getQuery();
  getElement("search").value = "";
  hideTooltip();
  activateCell(state.subset, query ? state.case : -1, true);
});

renderers.push(renderList, showActiveCell, renderDetail);
applyFilters();
activateCase(data.highlighted[0] ?? (data.listed.length ? 0 : -1));
new ResizeObserver(() => {
  fitGrid();
  activateCell(state.subset, state.case, state.isRowOnly);
}).observe(document.querySelector("main"));
