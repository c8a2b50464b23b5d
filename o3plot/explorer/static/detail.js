// The pane for the active subset and case: the plot's legend and note, the outlier list and the explanation.

const MAX_NAME_WIDTH = 150; // pixels

function describeCellStatus(s, c) {
  const cell = getCell(s, c);
  if (cell === undefined) return `${getUnflaggedStatus(s, c)} here`;
  return passesLevel(cell) ? "flagged here" : `flagged here, but not ${state.level.phrase}`;
}

function createPlotLegend({s, cases, hasExpected, isParallel}) {
  const center = [6.5, 6.5];
  const createEntry = (text, radius, style) => createLegendEntry(text, createCircle(center, radius, style));
  const formatActiveLabel = (c) =>
    `${truncateText(getCaseName(c), MAX_NAME_WIDTH)}: ${describeCellStatus(s, c)}`;
  const cells = cases.map((c) => getCell(s, c)).filter((cell) => cell !== undefined);
  const codes = new Set(cells.filter(passesLevel).map(getColorCode));
  const usedCodes = data.codes.filter((code) => codes.has(code));
  const hasFiltered = !isParallel && !cells.every(passesLevel);
  const hasUnflagged = cases.some((c) => !hasCell(s, c));
  return [
    ...usedCodes.map((code) => createEntry(code.label, 4, {fill: code.color})),
    hasFiltered && createEntry(`Flagged, but not ${state.level.phrase}`, 4, {class: "filtered"}),
    data.reference && hasUnflagged && createEntry("Not flagged", 2.5, {fill: "var(--accent)"}),
    data.reference && createEntry("Reference", 2.5, {fill: "#aaa"}),
    cases.some((c) => isInCluster(s, c)) && createLegendEntry("Apart", createTriangle(center, 4)),
    state.case >= 0 && createEntry(formatActiveLabel(state.case), 5.5, {class: "outline"}),
    hasExpected && createLegendEntry("expected", createDiamond(center)),
  ].filter(Boolean);
}

function formatContextNote({starts, isTimeSeries}, focusCase, cases) {
  const noun = isTimeSeries ? "subject" : "group";
  const otherSeries = formatCount(starts.length - 1, `other ${noun}`);
  return joinText(
    starts.length > 1
      ? `In black, the ${noun} of case ${getCaseName(focusCase)}; in grey, ${otherSeries}.`
      : `The values around case ${getCaseName(focusCase)}.`,
    state.case >= 0 && !cases.includes(state.case) && `Case ${getCaseName(state.case)} is not marked here.`,
  );
}

/** Return the note that says which cases and variables the plot of a scene includes and omits. */
function formatPlotNote({s, focusCase, variables, stratumText, cases, isPartial, projection}) {
  const outliers = getOutliers(s);
  const drawnCount = outliers.filter((c) => cases.includes(c)).length;
  const outliersNote =
    drawnCount < outliers.length &&
    `Draws ${formatInteger(drawnCount)} of the ${formatCount(outliers.length, "outlier")} named below.`;
  if (projection?.series) {
    return joinText(formatContextNote(projection.series, focusCase, cases), outliersNote);
  }

  const focusName = getCaseName(focusCase);
  const focusText = data.listed[focusCase] ? `, chosen for case ${focusName}` : "";
  const variablesText = formatPart(variables.length, getSubsetSize(s), "variable");
  const group = getGroup(focusCase);
  const sampleSize = allCases.filter((c) => getGroup(c) === group).length;
  const untestedCount = cases.filter((c) => !isTested(s, c)).length;
  const isActiveOmitted = state.case >= 0 && !cases.includes(state.case);
  const omissionReason = focusCase === state.case ? "lacks a value" : "is not among these";
  return joinText(
    stratumText && `Only the cases with ${stratumText}.`,
    outliersNote,
    projection &&
      `This is the view in which case ${focusName} stands out. Of points that overlap, one is drawn.`,
    isPartial && !projection && `Shows ${variablesText}${focusText}.`,
    sampleSize < group.size &&
      `From ${formatPart(sampleSize, group.size, "case")}${group.text && " in the group"}: ` +
        "the listed ones, and a sample that thins out the ordinary ones most.",
    untestedCount && `Not tested here: ${formatPart(untestedCount, cases.length, "case")} drawn.`,
    isActiveOmitted && `Case ${getCaseName(state.case)} ${omissionReason}, so it is not drawn.`,
  );
}

function renderSubset(s) {
  const outliers = getOutliers(s);
  const isComplete = outliers.length >= state.level.outlierCounts[s];
  const pageCountText = isComplete ? "" : `; the page holds ${formatInteger(outliers.length)}`;
  getElement("subset-name").textContent = `Subset: ${formatSubset(s)}`;
  getElement("subset-count").textContent =
    joinText(data.groups.length > 1 && "In all groups:", `${formatOutlierCount(s)}${pageCountText}.`);
  renderPlot(chooseScene(s));
  getElement("parallel-option").hidden = !findCaseProjection(s) || Boolean(findContextProjection(s));
  getElement("plot-legend").replaceChildren(...createPlotLegend(renderedScene));
  getElement("plot-note").textContent = formatPlotNote(renderedScene);
  const createChip = (c) => {
    const style = `border-left-color: ${getColorCode(getCell(s, c)).color}`;
    const name = truncateText(getCaseName(c), MAX_NAME_WIDTH);
    return createHtml("span", {style, title: formatCaseHeading(c)}, name);
  };
  renderCaseList(getElement("outliers"), outliers, createChip, state.case, s);
}

function renderExplanation(c) {
  const pane = getElement("explanation");
  getElement("z-note").hidden = !data.listed[c];
  if (c < 0) {
    const prompt = data.listed.length ? "Choose a case to see why it stands out." : "";
    pane.replaceChildren(createHtml("p", {class: "note"}, prompt));
    return;
  }
  if (data.listed[c]) {
    pane.innerHTML = data.listed[c].html; // Python has escaped the user's text.
  } else {
    pane.replaceChildren(createHtml("h4", {}, formatCaseHeading(c)), createHtml("p", {}, getCaseSummary(c)));
  }
  const {phrase, flagCounts} = state.level;
  if (phrase && data.listed[c]?.rank) {
    const subsetsText = flagCounts[c] ? formatCount(flagCounts[c], "subset") : "no subset";
    pane.querySelector("p").append(` That counts every flag. It is flagged ${phrase} on ${subsetsText}.`);
  }
}

function renderDetail() {
  const pane = getElement("detail");
  const activeCell = `${state.subset} ${state.case}`;
  if (pane.dataset.activeCell !== activeCell) pane.scrollTop = 0;
  pane.dataset.activeCell = activeCell;
  const c = state.case;
  const isHidden = !data.isNearestOnly && (data.listed[c]?.rank || getCluster(c)) && !state.cases.includes(c);
  getElement("filter-warning").textContent =
    isHidden ? `The filters hide case ${getCaseName(c)}. Escape clears the choice.` : "";
  getElement("subset").hidden = state.subset < 0;
  if (state.subset >= 0) renderSubset(state.subset);
  renderExplanation(c);
}

bindCaseList(getElement("outliers"), (c) => activateCell(state.subset, c));
