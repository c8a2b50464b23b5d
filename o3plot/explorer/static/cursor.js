// Pointer and keyboard input on the grid. Row -1 is the column labels, and column -1 the variable block.

const cursor = {row: 0, column: -1};

/** Return the grid position under the pointer `event`, or null if there is none. */
function findGridPosition(event) {
  const [x, y] = getPointerPosition(getElement("cells"), event);
  const {cellSize, left, top, variables} = layout;
  const containsPointer = (_, index) => x >= getColumnX(index) && x < getColumnX(index) + cellSize;
  const row = y < top ? -1 : Math.floor((y - getRowY(0)) / cellSize);
  const column = x < left ? -1 : state.cases.findIndex(containsPointer);
  if (row >= state.rows.length || (x >= left && column < 0)) return null;
  return {row, column, variable: variables?.[Math.floor((x - GUTTER) / cellSize)]};
}

/** Return the tooltip text for a grid position. */
function describePosition({row, column, variable}) {
  const s = state.rows[row];
  const c = state.cases[column];
  if (row < 0 && column < 0) return data.variables[variable] ?? "";
  if (row < 0) return getCluster(c) ? getCluster(c).line : `${formatCaseHeading(c)}\n${getCaseSummary(c)}`;
  if (column < 0) return `${formatSubset(s)}\n${formatOutlierCount(s)}`;
  if (getCluster(c)) return `${getColumnName(c)}\non ${formatSubset(s)}\n${getClusterStatus(s, c)}`;
  return [formatCaseHeading(c), `on ${formatSubset(s)}`, ...formatMethodResults(s, c)].join("\n");
}

function activatePosition({row, column}) {
  const s = state.rows[row] ?? state.subset;
  const c = state.cases[column] ?? state.case;
  if (row >= 0 || (column >= 0 && isMarked(s, c))) activateCell(s, c, column < 0);
  else if (column >= 0) activateCase(c);
  Object.assign(cursor, {row, column});
  renderGrid();
}

/** Return the cursor's [x, y, width, height] in the pane. */
function getCursorRect() {
  const {row, column} = cursor;
  const {cellSize, top, leftWidth} = layout;
  const [x, width] = column < 0 ? [GUTTER, leftWidth] : [getColumnX(column), cellSize];
  const [y, height] = row < 0 ? [HEADING_HEIGHT, top - HEADING_HEIGHT] : [getRowY(row), cellSize];
  return [x, y, width, height];
}

function renderGrid() {
  renderCells();
  if (state.rows.length) getElement("cells").append(createRect(...getCursorRect(), {id: "cursor"}));
}

/** Move the cursor to the active subset and case, and scroll them into view. */
function showActiveCell() {
  cursor.row = Math.max(0, state.rows.indexOf(state.subset));
  cursor.column = state.cases.indexOf(state.case);
  scrollToCell(cursor.row, state.isRowOnly ? -1 : cursor.column);
  renderGrid();
}

/** Show the cursor, and describe its position in the tooltip and to screen readers. */
function announceCursor() {
  if (!state.rows.length) return;
  getElement("grid").classList.add("keyboard-active");
  scrollToCell(cursor.row, cursor.column);
  renderGrid();
  const [x, y, width, height] = getCursorRect();
  const {left, top} = getElement("cells").getBoundingClientRect();
  showTooltip(describePosition(cursor), left + x + width - 4, top + y + height - 4);
  getElement("live-region").textContent = describePosition(cursor);
}

getElement("grid").addEventListener("keydown", (event) => {
  const pageRows = Math.floor((getElement("grid").clientHeight - layout.top) / layout.cellSize);
  const step = {
    ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1],
    PageUp: [-pageRows, 0], PageDown: [pageRows, 0], Home: [0, -Infinity], End: [0, Infinity], Enter: [0, 0],
  }[event.key];
  if (!step || !state.rows.length || event.altKey) return;
  event.preventDefault();
  if (event.key === "Enter") activatePosition({...cursor});
  cursor.column = clamp(cursor.column + step[1], cursor.row < 0 ? 0 : -1, state.cases.length - 1);
  cursor.row = clamp(cursor.row + step[0], cursor.column < 0 ? 0 : -1, state.rows.length - 1);
  announceCursor();
});
getElement("grid").addEventListener("keyup", (event) => event.key === "Tab" && announceCursor());
getElement("grid").addEventListener("blur", hideTooltip);
getElement("grid").addEventListener("wheel", hideTooltip, {passive: true});
getElement("grid").addEventListener("scroll", renderGrid);
getElement("cells").addEventListener("pointerleave", hideTooltip);
getElement("cells").addEventListener("pointermove", (event) => {
  const position = findGridPosition(event);
  showTooltip(position && describePosition(position), event.clientX, event.clientY);
});
getElement("cells").addEventListener("click", (event) => {
  const position = findGridPosition(event);
  getElement("grid").classList.remove("keyboard-active");
  if (!position || Math.max(position.row, position.column) < 0) return;
  activatePosition(position);
  scrollToPlot();
});
