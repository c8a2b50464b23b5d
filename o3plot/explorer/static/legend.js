// The legend and the note above the grid.

/** Render an entry for each color and cell kind that the grid contains under the current filters. */
function renderLegend() {
  const kinds = new Set();
  const codes = new Set();
  for (const s of state.rows) {
    if (isFormula(s)) kinds.add("formula");
    else if (data.subsets[s].some(isKey)) kinds.add("key");
    for (const c of state.cases) {
      const kind = getCellKind(s, c);
      kinds.add(kind);
      if (kind === "flag" || kind === "nonMinimal") codes.add(getColorCode(getCell(s, c)));
    }
  }
  const {phrase} = state.level;
  const hasUnselected = state.cases.some((c) => !data.cases.selected[c]);
  const filterReasons = [phrase && `not ${phrase}`, hasUnselected && "not selected"].filter(Boolean);
  const labels = {
    nonMinimal: "Also flagged on a subset within it",
    filtered: `Flagged, but ${filterReasons.join(", or ") || "not as a batch"}`,
    inCluster: "Apart, in a batch",
    clear: data.unflaggedLabel.replace("not", "Not"),
    untested: "Not tested",
    key: "Subject, time or group to judge against",
    formula: "Column of a violated formula",
  };
  const usedCodes = data.codes.filter((code) => codes.has(code));
  const createMarks = (kind, code = usedCodes[0] ?? data.codes[0]) => CELL_MARKS[kind](0, 0, 13, code);
  getElement("legend").replaceChildren(
    ...usedCodes.map((code) => createLegendEntry(code.label, ...createMarks("flag", code))),
    ...Object.keys(labels)
      .filter((kind) => kinds.has(kind))
      .map((kind) => createLegendEntry(labels[kind], ...createMarks("clear"), ...createMarks(kind))),
  );
}

/** Return the sentence that says `visibleCount` of the `totalCount` subsets with outliers are shown. */
function describeOutlierRows(visibleCount, totalCount) {
  if (!totalCount) return state.rows.length ? "" : "No row is left by these filters.";
  const {phrase} = state.level;
  const [minSize, maxSize] = state.sizeRange;
  const rowsText = joinText(
    visibleCount === totalCount && totalCount > 2 && "all",
    formatPart(visibleCount, totalCount, "subset"),
    minSize && `of size ${minSize < maxSize ? "up to " : ""}${maxSize}`,
    "with outliers",
    phrase && `flagged ${phrase}`,
  );
  if (!state.minimalCells) return `Shows ${rowsText}.`;
  const quantifier = state.view.isPartial ? "some of those" : "those";
  return `Shows ${rowsText}: ${quantifier} where a listed case first stands out.`;
}

/** Render what the grid shows and omits. Scrollbars are often hidden, so the note also reports overflow. */
function renderGridNote() {
  const pane = getElement("grid");
  const overflows = layout.width > pane.clientWidth || layout.height > pane.clientHeight;
  const {subsetCountsBySize, outlierCounts, views} = state.level;
  const [minSize, maxSize] = state.sizeRange;
  const totalCount = subsetCountsBySize.slice(minSize, maxSize + 1).reduce((sum, n) => sum + n, 0);
  const mainRows = state.rows.filter((s) => !state.view.contrasts.includes(s));
  const contrastCount = state.rows.length - mainRows.length;
  const outlierRowCount = mainRows.filter((s) => outlierCounts[s]).length;
  const clusterRowCount = mainRows.length - outlierRowCount;
  const clusterRowsText = formatCount(clusterRowCount, totalCount ? "more subset" : "subset");
  const omitted = layout.variables ? data.sweptCount - layout.variables.filter((j) => !isKey(j)).length : 0;
  getElement("grid-note").textContent = joinText(
    describeOutlierRows(outlierRowCount, totalCount),
    clusterRowCount && `Shows ${clusterRowsText} on which a batch lies apart.`,
    contrastCount && `Shows ${formatCount(contrastCount, "variable")} alone, for comparison.`,
    !views.full && "The full view is too large.",
    state.rows.length && omitted && `Leaves out ${formatCount(omitted, "variable")} in none of these rows.`,
    overflows && "Scroll for more.",
  );
}
