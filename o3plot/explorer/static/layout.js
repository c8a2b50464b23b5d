// The grid's dimensions, which depend on the size of its pane. Lengths are in pixels.

const CELL_SIZE = {min: 15, max: 24};
const HEADING_HEIGHT = 18;
const GUTTER = 16;
const BLOCK_GAP = 10;
const SCROLLBAR_WIDTH = 16;
const VARIABLES_WIDTH_FRACTION = 0.45; // for the variables' columns
const ROW_NAMES_WIDTH_FRACTION = 0.6; // for the row names that replace them
const LABEL_HEIGHT = {fraction: 0.26, min: 44, max: 150}; // of the rotated column labels
const MAX_GROUP_HEADING_WIDTH = 120;
const MAX_FULL_HEADINGS = 8; // With more groups, "site = north" is shortened to "north".
const CLUSTER_GROUP = {text: "Batches", name: "Batches"}; // Clusters form a block, like a group.

let layout;

/** Return all variables, or only those in the visible rows, or null if neither fits in `maxWidth`. */
function selectVariableColumns(maxWidth) {
  const used = new Set(state.rows.flatMap((s) => data.subsets[s]));
  const candidates = [state.view.variables, state.view.variables.filter((j) => used.has(j))];
  return candidates.find((variables) => variables.length * CELL_SIZE.min <= maxWidth) ?? null;
}

/** Return a block of case columns per group, the x offset of each column, and their total width. */
function computeCaseBlocks(cellSize) {
  const blocks = [];
  const columnOffsets = [];
  const hasFullHeadings = new Set(state.cases.map(getGroup)).size <= MAX_FULL_HEADINGS;
  let x = 0;
  for (const c of state.cases) {
    const group = getCluster(c) ? CLUSTER_GROUP : getGroup(c);
    if (blocks.at(-1)?.group !== group) {
      if (blocks.length) x = blocks.at(-1).end + BLOCK_GAP;
      blocks.push({group, heading: (hasFullHeadings ? group.text : group.name) || "Cases", x, width: 0});
    }
    const block = blocks.at(-1);
    columnOffsets.push(x);
    x += cellSize;
    block.width += cellSize;
    const headingWidth = Math.min(Math.ceil(measureText(block.heading)) + 1, MAX_GROUP_HEADING_WIDTH);
    block.end = Math.max(x, block.x + headingWidth);
  }
  return {blocks, columnOffsets, blocksWidth: blocks.at(-1)?.end ?? 0};
}

/** Recompute `layout` with the largest cell size that fits the pane, and resize the scrollable area. */
function updateLayout() {
  const pane = getElement("grid");
  const paneWidth = pane.offsetWidth - SCROLLBAR_WIDTH;
  const paneHeight = pane.offsetHeight - SCROLLBAR_WIDTH;
  const freeWidth = paneWidth - GUTTER - BLOCK_GAP - computeCaseBlocks(CELL_SIZE.min).blocksWidth;
  const maxLeftWidth = Math.max(VARIABLES_WIDTH_FRACTION * paneWidth, freeWidth);
  const variables = selectVariableColumns(maxLeftWidth);

  const measureWidest = (texts) => Math.max(0, ...texts.map((text) => measureText(text, true)));
  const labels = [...state.cases.map(getColumnName), ...(variables ?? []).map((j) => data.variables[j])];
  const maxLabelHeight = clamp(LABEL_HEIGHT.fraction * paneHeight, LABEL_HEIGHT.min, LABEL_HEIGHT.max);
  const top = HEADING_HEIGHT + Math.min(measureWidest(labels) + 8, maxLabelHeight);
  const maxNameWidth = Math.max(maxLeftWidth, ROW_NAMES_WIDTH_FRACTION * paneWidth);
  const nameWidth = variables ? 0 : Math.min(measureWidest(state.rows.map(formatSubset)) + 4, maxNameWidth);

  const computeLayout = (cellSize) => {
    const leftWidth = variables ? variables.length * cellSize : Math.ceil(nameWidth);
    const {blocks, columnOffsets, blocksWidth} = computeCaseBlocks(cellSize);
    const left = Math.ceil(GUTTER + Math.max(leftWidth, measureText("Variables")) + BLOCK_GAP);
    const width = left + blocksWidth + 2;
    return {variables, cellSize, leftWidth, left, top: Math.ceil(top), blocks, columnOffsets, width};
  };
  const rowHeight = (paneHeight - top) / state.rows.length;
  layout = computeLayout(Math.floor(clamp(rowHeight, CELL_SIZE.min, CELL_SIZE.max)));
  while (layout.width > paneWidth && layout.cellSize > CELL_SIZE.min) {
    layout = computeLayout(layout.cellSize - 1);
  }
  layout.height = layout.top + state.rows.length * layout.cellSize + 2;
  Object.assign(getElement("extent").style, {width: `${layout.width}px`, height: `${layout.height}px`});
}

// Coordinates within the visible part of the pane.
const getRowY = (row) => layout.top + row * layout.cellSize - getElement("grid").scrollTop;
const getColumnX = (column) => layout.left + layout.columnOffsets[column] - getElement("grid").scrollLeft;

/** Scroll the plot into view if the panes are stacked (a narrow window). A parent frame does not scroll. */
function scrollToPlot() {
  const {top} = getElement("subset").getBoundingClientRect();
  const {bottom} = getElement("plot").getBoundingClientRect();
  if (document.documentElement.scrollHeight > innerHeight) {
    scrollBy(0, Math.min(top, Math.max(0, bottom - innerHeight)));
  }
}

/** Scroll a cell into view, and center it if it is far. A `row` or `column` of -1 leaves that axis as is. */
function scrollToCell(row, column) {
  const pane = getElement("grid");
  const {cellSize, top, left} = layout;
  const computeShift = (position, start, end) => {
    const minShift = Math.min(position - start, Math.max(0, position + cellSize + 2 - end));
    return Math.abs(minShift) > 2 * cellSize ? Math.round(position - (start + end - cellSize) / 2) : minShift;
  };
  if (row >= 0) pane.scrollTop += computeShift(getRowY(row), top, pane.clientHeight);
  if (column >= 0) pane.scrollLeft += computeShift(getColumnX(column), left, pane.clientWidth);
}
