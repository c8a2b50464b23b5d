// The O3 grid. Only the visible part is rendered. The labels and the variable block do not scroll.

const NON_MINIMAL_SCALE = 0.42; // the relative size of a flag that is not minimal
const MIN_NAME_WIDTH = 40; // pixels per variable, below which a row name is truncated as a whole

// Per cell kind, a function that returns the cell's SVG elements. The legend uses them too.
const CELL_MARKS = {
  clear: (x, y, size) => [createRect(x, y, size, size, {class: "clear"})],
  inSubset: (x, y, size) => [createRect(x, y, size, size, {class: "in-subset"})],
  key: (x, y, size) => [
    ...CELL_MARKS.inSubset(x, y, size),
    createPath("key", `M${x + size / 4} ${y + size / 2}h${size / 2}`),
  ],
  formula: (x, y, size) => [
    ...CELL_MARKS.inSubset(x, y, size),
    createPath("key", `M${x + size / 4} ${y + size * 0.38}h${size / 2}m0 ${size * 0.24}h${-size / 2}`),
  ],
  untested: (x, y, size) => [
    createRect(x, y, size, size, {class: "blank"}),
    createPath("untested", `M${x + size * 0.22} ${y + size * 0.78}l${size * 0.56} ${-size * 0.56}`),
  ],
  inCluster: (x, y, size) => [createTriangle([x + size / 2, y + size / 2], 0.36 * size)],
  filtered: (x, y, size) => [createCircle([x + size / 2, y + size / 2], size / 5, {class: "filtered"})],
  nonMinimal(x, y, size, {color}) {
    const margin = (size * (1 - NON_MINIMAL_SCALE)) / 2;
    const innerSize = size * NON_MINIMAL_SCALE;
    return [createRect(x + margin, y + margin, innerSize, innerSize, {class: "non-minimal", fill: color})];
  },
  flag(x, y, size, {color, digit, textColor}) {
    const square = createRect(x, y, size, size, {class: "flag", fill: color});
    if (!digit) return [square];
    const label = createLabel(x + size / 2, y + size / 2, digit, "middle");
    return [square, updateElement(label, {style: `fill: ${textColor}`})];
  },
};

const KIND_BY_STATUS = {
  apart: "inCluster",
  "not tested": "untested",
  flagged: "filtered",
  "not selected": "filtered",
};

/** Return the key in `CELL_MARKS` for case `c` on subset `s`, under the current filters. */
function getCellKind(s, c) {
  const cell = getCell(s, c);
  if (cell === undefined) {
    return KIND_BY_STATUS[getCluster(c) ? getClusterStatus(s, c) : getUnflaggedStatus(s, c)] ?? "clear";
  }
  if (!passesLevel(cell) || !data.cases.selected[c]) return "filtered";
  return state.minimalCells && !state.minimalCells.has(cell) ? "nonMinimal" : "flag";
}

/** Return an element that clips `marks`, which keep the pane's coordinates, to a rectangle. */
function createClipRegion(x, y, width, height, marks) {
  width = Math.max(width, 1);
  height = Math.max(height, 1);
  const region = createSvg("svg", {x, y, width, height, viewBox: `${x} ${y} ${width} ${height}`});
  marks.forEach((mark) => region.append(mark));
  return region;
}

/** Return one path of vertical lines at `xs` and horizontal lines at `ys`, over the two ranges. */
function createGridLines(xs, ys, [left, right], [top, bottom]) {
  const vertical = xs.map((x) => `M${x + 0.5} ${top}V${bottom}`);
  const horizontal = ys.map((y) => `M${left} ${y + 0.5}H${right}`);
  return createPath("grid-lines", [...vertical, ...horizontal].join(""));
}

/** Return the name of subset `s` within `maxWidth`, truncating each variable separately if possible. */
function formatRowName(s, maxWidth) {
  const names = getVariableNames(s);
  const isBold = s === state.subset;
  const nameWidth = maxWidth / names.length - measureText(", ", isBold);
  if (measureText(formatSubset(s), isBold) <= maxWidth || nameWidth < MIN_NAME_WIDTH) {
    return truncateText(formatSubset(s), maxWidth, isBold);
  }
  return names.map((name) => truncateText(name, nameWidth, isBold)).join(", ");
}

/** Return the left block: the size and the variables of each of the visible `rows`. */
function createVariableBlock(rows) {
  const {variables, cellSize, leftWidth} = layout;
  const marks = [];
  rows.forEach(({s, y}, i) => {
    const size = getSubsetSize(s);
    if (!i || size !== getSubsetSize(rows[i - 1].s)) {
      const text = size < 100 ? formatInteger(size) : "…";
      marks.push(createLabel(GUTTER - 2, Math.max(y, layout.top) + cellSize / 2, text, "muted end"));
    }
    marks.push(createRect(GUTTER, y, leftWidth, cellSize, {class: "clear row"}));
    if (!variables) {
      const className = s === state.subset ? "name strong" : "name";
      marks.push(createLabel(GUTTER + 2, y + cellSize / 2, formatRowName(s, leftWidth - 4), className));
    }
    variables?.forEach((j, column) => {
      if (!data.subsets[s].includes(j)) return;
      const kind = isKey(j) ? "key" : "inSubset";
      marks.push(...CELL_MARKS[isFormula(s) ? "formula" : kind](GUTTER + column * cellSize, y, cellSize));
    });
  });
  const xs = (variables ?? []).map((_, column) => GUTTER + column * cellSize);
  const ys = rows.map(({y}) => y);
  return [...marks, createGridLines(xs, ys, [GUTTER, GUTTER + leftWidth], [0, layout.height])];
}

/** Return the right block: the cells of the visible `rows` and `columns`, and the column outlines. */
function createCaseBlock(rows, columns) {
  const {cellSize} = layout;
  const top = getRowY(0);
  const height = state.rows.length * cellSize;
  const start = layout.left - getElement("grid").scrollLeft;
  const marks = layout.blocks.map(({x, width}) =>
    createRect(start + x, top, width, height, {class: "clear"}));
  for (const {s, y} of rows) {
    for (const {c, x} of columns) {
      const kind = getCellKind(s, c);
      if (kind !== "clear") marks.push(...CELL_MARKS[kind](x, y, cellSize, getColorCode(getCell(s, c))));
    }
  }
  const xs = columns.map(({x}) => x);
  const ys = rows.map(({y}) => y);
  marks.push(createGridLines(xs, ys, [0, layout.width], [0, layout.height]));
  for (const {c, x} of columns) {
    const className = c === state.case ? "outline" : data.highlighted.includes(c) && "highlight";
    if (className) marks.push(createRect(x + 0.5, top + 0.5, cellSize, height, {class: className}));
  }
  return marks;
}

/** Return the separators between subset sizes, and the outline of the active row. */
function createRowLines(rows) {
  const right = getColumnX(state.cases.length - 1) + layout.cellSize;
  return rows.flatMap(({s, y}, i) => {
    const startsNewSize = i > 0 && getSubsetSize(s) !== getSubsetSize(rows[i - 1].s);
    return [
      startsNewSize && createPath("size-separator", `M0 ${y + 0.5}H${right}`),
      s === state.subset && createRect(GUTTER, y + 0.75, right - GUTTER, layout.cellSize, {class: "outline"}),
    ];
  }).filter(Boolean);
}

function createColumnLabel(x, name, className, isBold) {
  const text = truncateText(name, layout.top - HEADING_HEIGHT - 6, isBold);
  const classNames = joinText(className, isBold && "strong");
  return createRotatedLabel(x + layout.cellSize / 2, layout.top - 4, text, classNames);
}

function createVariableLabels() {
  const activeVariables = data.subsets[state.subset] ?? [];
  const labels = (layout.variables ?? []).map((j, column) => {
    const x = GUTTER + column * layout.cellSize;
    return createColumnLabel(x, data.variables[j], "variable", activeVariables.includes(j));
  });
  return [
    createLabel(GUTTER, HEADING_HEIGHT / 2, "Variables", "muted"),
    createRotatedLabel(GUTTER / 2, layout.top - 4, "size", "muted"),
    ...labels,
  ];
}

function createCaseLabels(columns) {
  const start = layout.left - getElement("grid").scrollLeft;
  const visibleBlocks = layout.blocks.filter(({x, width}) => start + x + width > layout.left);
  const headings = visibleBlocks.map(({heading, x, end}) => {
    const left = Math.max(start + x, layout.left);
    return createLabel(left, HEADING_HEIGHT / 2, truncateText(heading, start + end - left), "muted group");
  });
  const isBold = (c) => c === state.case || data.highlighted.includes(c);
  return [...headings, ...columns.map(({c, x}) => createColumnLabel(x, getColumnName(c), "case", isBold(c)))];
}

function renderCells() {
  const pane = getElement("grid");
  const {cellSize, left, top} = layout;
  const width = Math.min(pane.clientWidth, layout.width);
  const height = Math.min(pane.clientHeight, layout.height);
  const rows = state.rows
    .map((s, row) => ({s, y: getRowY(row)}))
    .filter(({y}) => y + cellSize > top && y < height);
  const columns = state.cases
    .map((c, column) => ({c, x: getColumnX(column)}))
    .filter(({x}) => x + cellSize > left && x < width);
  const regions = !state.rows.length ? [] : [
    createClipRegion(0, 0, left, top, createVariableLabels()),
    createClipRegion(left, 0, width - left, top, createCaseLabels(columns)),
    createClipRegion(0, top, left, height - top, createVariableBlock(rows)),
    createClipRegion(left, top, width - left, height - top, createCaseBlock(rows, columns)),
    createClipRegion(0, top, width, height - top, createRowLines(rows)),
  ];
  updateElement(getElement("cells"), {width, height}).replaceChildren(...regions);
}
