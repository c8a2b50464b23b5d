// The plot of the active subset: a strip plot, a scatter plot or parallel coordinates.
// A scene is the content of one plot: subset `s`, its `variables` and `cases`, and the `focusCase` that they
// were chosen for. If it has a `projection` from case_projection.py, that supplies the axes and positions.

const HIT_RADIUS = 8; // pixels within which the pointer hits a case
const CASES_PER_PATH = 20; // Opacity does not accumulate within one path, but a path per case is slow.

let renderedScene = {cases: []};

/** Return the active case's 2D projection, if `s` flags it and would otherwise need parallel axes. */
function findCaseProjection(s) {
  const {projection, attributedVariable, categories} = data.listed[state.case] ?? {};
  const variables = data.subsets[s];
  const isCompatible =
    variables.includes(attributedVariable) && String(variables.filter(isCategory)) === String(categories);
  if (!isCompatible || variables.length - categories.length <= 2) return null;
  return data.isNearestOnly || isMarked(s, state.case) ? projection : null;
}

/** Return the active case's context projection on `s`. A subset with keys falls back to its first one. */
function findContextProjection(s) {
  const projections = data.contexts.filter(({subset}) => subset === s);
  const activeProjection = projections.find(({cases}) => cases[0] === state.case);
  return activeProjection ?? (data.subsets[s].some(isKey) && projections[0]);
}

/** Return the scene of the active case's stratum. If only the row was activated, it shows an outlier. */
function chooseScene(s) {
  const topCase =
    getOutliers(s)[0] ??
    state.cases.find((c) => isMarked(s, c)) ??
    data.listed.findIndex(({subset}) => subset === s);
  const categories = data.subsets[s].filter(isCategory);
  const hasStratum = state.case >= 0 && categories.every((j) => hasValue(j, state.case));
  const scene = buildScene(s, hasStratum ? state.case : Math.max(topCase, 0));
  const context = findContextProjection(s);
  if (context) {
    const cases = [...context.cases];
    return {...scene, projection: context, focusCase: cases[0], stratumText: "", cases};
  }
  const projection = !getElement("parallel").checked && findCaseProjection(s);
  if (projection) return {...scene, projection, cases: [...projection.cases]};
  const showsOutlier = scene.cases.some((c) => isMarked(s, c));
  return state.isRowOnly && topCase >= 0 && !showsOutlier ? buildScene(s, topCase) : scene;
}

/** Return the scene of subset `s` with the cases in the group and categories of `focusCase`. */
function buildScene(s, focusCase) {
  const available = data.subsets[s].filter((j) => data.columns[j] && !isKey(j));
  const categories = available.filter(isCategory);
  const numeric = available.filter((j) => !isCategory(j));
  const ranked = (data.listed[focusCase]?.rankedVariables ?? []).filter((j) => numeric.includes(j));
  const topVariables = [...new Set([...ranked, ...numeric])].slice(0, data.maxAxes);
  const hasCategoryAxis = numeric.length === 1 && categories.length === 1;
  const variables = numeric.filter((j) => topVariables.includes(j)).concat(hasCategoryAxis ? categories : []);
  const fixedCategories = hasCategoryAxis ? [] : categories;
  const isInStratum = (c) =>
    getGroup(c) === getGroup(focusCase) &&
    fixedCategories.every((j) => data.columns[j].textIndex[c] === data.columns[j].textIndex[focusCase]);
  const conditions = [getGroup(focusCase).text, ...fixedCategories.map((j) => formatValue(j, focusCase))];
  return {
    s,
    focusCase,
    variables,
    categories,
    stratumText: conditions.filter(Boolean).join(", "),
    cases: allCases.filter((c) => isInStratum(c) && variables.every((j) => hasValue(j, c))),
    isPartial: variables.length + fixedCategories.length < getSubsetSize(s),
  };
}

/** Return SVG path data. A single point becomes a tiny segment, which round line caps render as a dot. */
const formatPath = (points) => `M${points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L")}h0.01`;

/** Return translucent paths for `cases`, whose coordinates are in the map `pointsByCase`. */
function createBackgroundMarks(cases, pointsByCase, isParallel, className) {
  const opacity = clamp((isParallel ? 3 : 12) / Math.sqrt(cases.length), 0.06, 0.55);
  const style = {"stroke-opacity": opacity, "stroke-width": isParallel ? 1 : 5};
  const marks = [];
  for (let start = 0; start < cases.length; start += CASES_PER_PATH) {
    const d = cases.slice(start, start + CASES_PER_PATH).map((c) => formatPath(pointsByCase.get(c))).join("");
    marks.push(updateElement(createPath(className, d), style));
  }
  return marks;
}

/** Return the marks of the reference cases in the scene's stratum. */
function createReferenceMarks({variables, categories, focusCase, projection}, frame, isParallel) {
  const positions = data.reference?.[data.cases.group[focusCase]];
  if (!positions) return [];
  const columns =
    projection?.reference.map((column) => [...column].map((value) => value / projection.resolution)) ??
    variables.map((j) => positions[j]);
  const fixedCategories = projection ? [] : categories.filter((j) => !variables.includes(j));
  const indices = [...columns[0].keys()].filter((i) =>
    !columns.some((column) => Number.isNaN(column[i])) &&
    fixedCategories.every((j) => positions[j][i] === data.columns[j].positions[focusCase]));
  const points = new Map(indices.map((i) => [i, frame.toPoints(columns.map((column) => column[i]), i)]));
  return createBackgroundMarks(indices, points, isParallel, "reference");
}

/** Return a line per subject, or a strip of points per group, of a context projection. */
function createContextMarks({series: context, resolution}, frame) {
  const {positions: [x, y], starts, caseSeries, isTimeSeries} = context;
  const points = [...x].flatMap((_, i) => frame.toPoints([x[i] / resolution, y[i] / resolution], 0));
  const allSeries = starts.map((start, index) => points.slice(start, starts[index + 1]));
  const createDots = (series, className) =>
    createPath(`${className} dots`, series.map((point) => formatPath([point])).join(""));
  const createLine = (series, className) => createPath(className, formatPath(series));
  const createSeries = isTimeSeries ? createLine : createDots;
  return [
    ...allSeries.filter((_, i) => i !== caseSeries).map((series) => createSeries(series, "other-series")),
    ...(isTimeSeries ? [createLine(allSeries[caseSeries], "case-series")] : []),
    createDots(allSeries[caseSeries], "case-series"),
  ];
}

/** Return the mark of case `c`. It is colored only if flagged or in a cluster on `s`; ringed if active. */
function createCaseMark(s, c, points) {
  const cell = getCell(s, c);
  const isParallel = points.length > 1;
  const isActive = c === state.case;
  const unflaggedColor = isInCluster(s, c) ? "var(--accent)" : "#777";
  const color = passesLevel(cell) ? getColorCode(cell).color : unflaggedColor;
  const createLine = (stroke, width) =>
    createSvg("path", {d: formatPath(points), fill: "none", stroke, "stroke-width": width});
  const marks = [];
  if (isParallel && isActive) {
    marks.push(createLine("white", 6), createLine("black", 3.5), createLine(color, 1.5));
  } else if (isParallel) {
    marks.push(updateElement(createLine(color, 1), {opacity: 0.6}));
  }
  const radius = isParallel ? 3 : 4;
  const isFiltered = cell !== undefined && !passesLevel(cell);
  const style = isFiltered ? {class: "filtered"} : {fill: color, stroke: "white", "stroke-width": 0.5};
  if (isInCluster(s, c)) marks.push(...points.map((point) => createTriangle(point, radius)));
  else if (!isParallel || isActive) marks.push(...points.map((point) => createCircle(point, radius, style)));
  const ringRadius = isParallel ? 5 : 8;
  if (isActive) marks.push(...points.map((point) => createCircle(point, ringRadius, {class: "outline"})));
  return createSvg("g", {class: joinText(passesLevel(cell) && "outlier", isActive && "active")}, ...marks);
}

/** Return the marks of the active case's expected value, if it was computed for this scene's stratum. */
function createExpectedMarks({variables, categories, projection}, frame, positions) {
  const attribution = {...data.listed[state.case], ...projection};
  const {attributedVariable, expected = null} = attribution;
  const axisIndex = projection ? positions.length - 1 : variables.indexOf(attributedVariable);
  if (expected === null || axisIndex < 0) return [];
  const matchesScene = projection?.series
    ? projection.cases[0] === state.case
    : String(attribution.categories) === String(categories);
  if (!matchesScene) return [];
  const expectedPositions = positions.map((position, i) => (i === axisIndex ? expected : position));
  const [observedPoint, expectedPoint] = [positions, expectedPositions]
    .map((casePositions) => frame.toPoints(casePositions, state.case))
    .map((points) => points[axisIndex] ?? points[0]);
  return [createPath("link", formatPath([observedPoint, expectedPoint])), createDiamond(expectedPoint)];
}

function renderPlot(scene) {
  const {s, variables, cases, focusCase, projection} = scene;
  const plot = getElement("plot");
  const axes = projection?.axes ?? variables.map((j) => getAxis(j, focusCase));
  const isParallel = axes.length > 2;
  const {width} = plot.getBoundingClientRect();
  const targetHeight = clamp(0.34 * innerHeight, 190, 0.8 * width);
  const frame = (isParallel ? buildParallelFrame : buildCartesianFrame)(axes, width, targetHeight);
  const getPositions = (c) =>
    projection?.positions.map((column) => column[cases.indexOf(c)] / projection.resolution) ??
    axes.map(({positions}) => positions[c]);
  const pointsByCase = new Map(cases.map((c) => [c, frame.toPoints(getPositions(c), c)]));

  const isForeground = (c) => c === state.case || hasCell(s, c) || isInCluster(s, c);
  const inliers = cases.filter((c) => !isForeground(c));
  const outliers = cases.filter((c) => isForeground(c) && c !== state.case).reverse();
  const backgroundMarks = projection?.series
    ? createContextMarks(projection, frame)
    : createBackgroundMarks(inliers, pointsByCase, isParallel, data.reference ? "inliers new" : "inliers");
  const hasActiveCase = pointsByCase.has(state.case);
  const expectedMarks = hasActiveCase ? createExpectedMarks(scene, frame, getPositions(state.case)) : [];
  updateElement(plot, {height: frame.height}).replaceChildren(
    ...createReferenceMarks(scene, frame, isParallel),
    ...backgroundMarks,
    ...outliers.map((c) => createCaseMark(s, c, pointsByCase.get(c))),
    ...frame.marks.filter((mark) => mark.tagName !== "text"),
    ...expectedMarks,
    ...(hasActiveCase ? [createCaseMark(s, state.case, pointsByCase.get(state.case))] : []),
    ...frame.marks.filter((mark) => mark.tagName === "text"),
  );
  renderedScene = {...scene, pointsByCase, isParallel, hasExpected: expectedMarks.length > 0};
}

/** Return the distance in pixels from (`x`, `y`) to a case's point or polyline. */
function computeDistance(points, x, y) {
  const next = clamp(points.findIndex(([, pointY]) => pointY >= y), 0, points.length - 1);
  if (next === 0) return Math.min(...points.map(([pointX, pointY]) => Math.hypot(pointX - x, pointY - y)));
  const [x0, y0] = points[next - 1];
  const [x1, y1] = points[next];
  return Math.abs((x - x0) * (y1 - y0) - (y - y0) * (x1 - x0)) / Math.hypot(x1 - x0, y1 - y0);
}

/** Return the case under the pointer, or -1. Priority follows the z-order: active, flagged, other. */
function findPlottedCase(event) {
  const [x, y] = getPointerPosition(getElement("plot"), event);
  const markRadius = renderedScene.isParallel ? 2 : 4;
  const hits = renderedScene.cases
    .map((c) => ({c, distance: computeDistance(renderedScene.pointsByCase.get(c), x, y)}))
    .filter(({distance}) => distance <= HIT_RADIUS)
    .sort((a, b) => a.distance - b.distance);
  const activeHit = hits.find(({c, distance}) => c === state.case && distance <= markRadius);
  return (activeHit ?? hits.find(({c}) => hasCell(renderedScene.s, c)) ?? hits[0])?.c ?? -1;
}

getElement("plot").addEventListener("pointerleave", hideTooltip);
getElement("plot").addEventListener("pointermove", (event) => {
  const c = findPlottedCase(event);
  if (c < 0) return hideTooltip();
  const values = renderedScene.variables.map((j) => formatValue(j, c));
  const lines = [formatCaseHeading(c), ...values, ...formatMethodResults(renderedScene.s, c)];
  showTooltip(lines.join("\n"), event.clientX, event.clientY);
});
getElement("plot").addEventListener("click", (event) => {
  const c = findPlottedCase(event);
  if (c >= 0) activateCell(state.subset, c);
});
