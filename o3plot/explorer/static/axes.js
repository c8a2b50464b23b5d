// The coordinate systems of the plot. A frame has a `height`, the `marks` of its axes, and `toPoints`, which
// maps a case's positions on the axes (from 0 to 1) to pixel coordinates.

const AXIS_INSET = 12; // pixels between an axis end and the frame, for the ring around the active case

/** Return a deterministic offset from -0.5 to 0.5 that spreads the cases evenly across a strip. */
const getJitter = (c) => ((0.5 + c * 0.618034) % 1) - 0.5;
const getScaleLabel = ({scale}) => ({none: "", log: "log scale", sqrt: "√ scale"})[scale];
const createBreakMark = (x, y) => createPath("axis break", `M${x - 5} ${y + 3}l6 -8m4 2l-6 8`);

/** Return the axis of variable `j` in the group of case `c`. */
const getAxis = (j, c) =>
  ({name: data.variables[j], ...data.columns[j], ...data.columns[j].marks[data.cases.group[c]]});

function formatAxisTitle(axis, maxWidth) {
  const suffix = getScaleLabel(axis) && ` (${getScaleLabel(axis)})`;
  return truncateText(axis.name, maxWidth - measureText(suffix)) + suffix;
}

/** Return the frame of a scatter plot or, if there is no `yAxis`, of a strip plot. */
function buildCartesianFrame([xAxis, yAxis], width, targetHeight) {
  const yTicks = yAxis?.ticks ?? [];
  const tickWidth = Math.min(Math.max(0, ...yTicks.map(([, text]) => measureText(text))), width / 4);
  const height = yAxis ? targetHeight : 130;
  const left = yAxis ? tickWidth + 24 : 4;
  const bottom = height - 36;
  const toX = (position) => left + AXIS_INSET + position * (width - left - 2 * AXIS_INSET - 4);
  const toY = (position) => bottom - AXIS_INSET - position * (bottom - 2 * AXIS_INSET);
  const marks = [
    createPath("axis", `${yAxis ? `M${left} 0V${bottom}` : ""}M${left} ${bottom}H${width}`),
    createLabel((left + width) / 2, height - 8, formatAxisTitle(xAxis, width - left), "middle"),
    ...xAxis.breaks.map((position) => createBreakMark(toX(position), bottom)),
    ...(yAxis?.breaks ?? []).map((position) => createBreakMark(left, toY(position))),
  ];
  const drawnLabels = [];
  for (const [position, text] of xAxis.ticks) {
    const halfWidth = measureText(text) / 2;
    const center = clamp(toX(position), halfWidth, width - halfWidth);
    marks.push(createPath("axis", `M${toX(position)} ${bottom}v4`));
    const overlaps = (label) => Math.abs(center - label.center) < halfWidth + label.halfWidth + 4;
    if (drawnLabels.some(overlaps)) continue;
    marks.push(createLabel(center, bottom + 12, text, "tick muted middle"));
    drawnLabels.push({center, halfWidth});
  }
  for (const [position, text] of yTicks) {
    marks.push(createPath("axis", `M${left} ${toY(position)}h-4`));
    marks.push(createLabel(left - 6, toY(position), truncateText(text, tickWidth), "tick muted end"));
  }
  if (yAxis) marks.push(createRotatedLabel(7, bottom / 2, formatAxisTitle(yAxis, bottom), "middle"));
  const jitterRange = !yAxis ? 1 : yAxis.levelCount ? 0.6 / yAxis.levelCount : 0;
  const toPoints = ([x, y = 0.5], c) => [[toX(x), toY(y + jitterRange * getJitter(c))]];
  return {height, marks, toPoints};
}

/** Return the frame of a parallel coordinates plot with horizontal `axes`. */
function buildParallelFrame(axes, width, targetHeight) {
  const spacing = Math.max(26, (targetHeight - 34) / (axes.length - 1));
  const titleWidths = axes.flatMap((axis) => [measureText(axis.name), measureText(getScaleLabel(axis))]);
  const left = Math.min(Math.max(...titleWidths), width / 3) + AXIS_INSET;
  const right = width - AXIS_INSET;
  const titleX = left - AXIS_INSET;
  const toX = (position) => left + position * (right - left);
  const toY = (index) => 24 + index * spacing;
  const marks = axes.flatMap((axis, index) => {
    const y = toY(index);
    const [lowLabel, highLabel] = axis.ends.map((text) => truncateText(text, (right - left) / 2 - 4));
    return [
      createPath("axis", `M${left} ${y}H${right}`),
      ...axis.breaks.map((position) => createBreakMark(toX(position), y)),
      createLabel(titleX, y - (getScaleLabel(axis) ? 11 : 0), truncateText(axis.name, titleX), "end"),
      createLabel(titleX, y, getScaleLabel(axis), "muted end"),
      createLabel(left, y - 11, lowLabel, "tick muted halo"),
      createLabel(right, y - 11, highLabel, "tick muted halo end"),
    ];
  });
  const toPoints = (positions) => positions.map((position, index) => [toX(position), toY(index)]);
  return {height: toY(axes.length - 1) + 10, marks, toPoints};
}
