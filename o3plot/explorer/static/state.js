// The UI state: the active subset and case, and the rows and columns that pass the filters.

const state = {
  level: data.levels[0],
  view: null,
  minimalCells: null, // a Set in the minimal view
  sizeRange: [0, Infinity],
  rows: [], // the grid's subsets, in display order
  cases: [], // the grid's cases, in display order
  subset: -1, // the active subset
  case: -1, // the active case
  isRowOnly: false, // whether only the row was activated, and the case remains from before
};
const renderers = []; // called after each activation

const passesLevel = (cell) => cell !== undefined && state.level.codes.includes(data.cells.code[cell]);
const isFlagged = (s, c) => passesLevel(getCell(s, c));

/** Return whether the grid marks the column of `c`, a case or a cluster, as outlying on subset `s`. */
const isMarked = (s, c) => s >= 0 && (getCluster(c) ? getClusterStatus(s, c) === "apart" : isFlagged(s, c));
const getOutliers = (s) => [...cellsBySubset[s].keys()].filter((c) => isFlagged(s, c)).sort(compareNumbers);

/** Return text such as "77 outliers, 5 of them selected". It includes cases that are not on the page. */
function formatOutlierCount(s) {
  const {outlierCounts, selectedCounts, phrase} = state.level;
  let text = joinText(formatCount(outlierCounts[s], "outlier"), phrase && `flagged ${phrase}`);
  if (selectedCounts[s] < outlierCounts[s]) text += `, ${formatInteger(selectedCounts[s])} of them selected`;
  const clusters = state.cases.filter((c) => getCluster(c) && isMarked(s, c)).map(getColumnName).join(", ");
  return clusters ? `${text}. Apart on it: ${clusters}` : text;
}

/**
 * Return the subset to show for case `c`, or -1. Among the rows on which it is flagged or in a cluster,
 * prefer its context, then its main subset, then one with its attributed variable, then the first.
 */
function findBestSubset(c) {
  const {subset: mainSubset = -1, attributedVariable} = data.listed[c] ?? {};
  if (data.isNearestOnly) return mainSubset;
  const rows = state.rows.filter((s) => isFlagged(s, c) || isInCluster(s, c));
  const attributedRows = rows.filter((s) => data.subsets[s].includes(attributedVariable));
  const contextRow = attributedRows.find((s) =>
    data.contexts.some((context) => context.subset === s && context.cases[0] === c));
  return contextRow ?? rows.find((s) => s === mainSubset) ?? attributedRows[0] ?? rows[0] ?? -1;
}

/** Make subset `s` and case `c` active, and render the page. */
function activateCell(s, c, isRowOnly = false) {
  Object.assign(state, {subset: s, case: c, isRowOnly});
  renderers.forEach((render) => render());
}

function activateCase(c) {
  const bestSubset = findBestSubset(c);
  activateCell(bestSubset >= 0 ? bestSubset : state.subset, c);
}

/** Update the grid's rows and columns. `sizes` is a range such as "1-3", or "" for all sizes. */
function setFilters(level, view, sizes) {
  const [minSize, maxSize] = sizes ? sizes.split("-").map(Number) : [0, Infinity];
  const minimalCells = view.minimalCells ? new Set(view.minimalCells) : null;
  Object.assign(state, {level, view, sizeRange: [minSize, maxSize], minimalCells});
  state.rows = view.rows.filter((s) => getSubsetSize(s) >= minSize && getSubsetSize(s) <= maxSize);
  state.cases = view.cases.filter((c) =>
    data.highlighted.includes(c) || state.rows.some((s) => isMarked(s, c)));
  if (!state.rows.includes(state.subset)) state.subset = findBestSubset(state.case);
  if (state.subset < 0) state.subset = state.rows[0] ?? -1;
}
