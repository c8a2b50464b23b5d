// Accessors for the data that page_data.py embeds.
// In all scripts, `c` is a case index, `s` a subset index and `j` a variable index; -1 means none.

const TYPED_ARRAYS = {uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, float32: Float32Array};

function decodeArray({dtype, bytes}) {
  const binary = atob(bytes);
  const array = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) array[i] = binary.charCodeAt(i);
  return new TYPED_ARRAYS[dtype](array.buffer);
}

const reviveValue = (_, value) => (value?.dtype ? decodeArray(value) : value);
const data = JSON.parse(getElement("data").textContent, reviveValue);
const allCases = data.cases.names.map((_, c) => c);

// Per subset, a map from each flagged case to its index in `data.cells`.
const cellsBySubset = data.subsets.map(() => new Map());
data.cells.subset.forEach((s, cell) => cellsBySubset[s].set(data.cells.case[cell], cell));

/** Return the index in `data.cells`, or undefined if no method flags case `c` on subset `s`. */
const getCell = (s, c) => cellsBySubset[s]?.get(c);
const hasCell = (s, c) => cellsBySubset[s].has(c);
const getColorCode = (cell) => data.codes[data.cells.code[cell] - 1];

/** Return the cluster that case `c` represents in the grid and in the list, if any. */
const getCluster = (c) => data.listed[c]?.cluster;
const getClusterStatus = (s, c) => data.statusLabels[getCluster(c).status[s]];
const getCaseName = (c) => data.cases.names[c];
const getColumnName = (c) => getCluster(c)?.label ?? getCaseName(c);
const getGroup = (c) => data.groups[data.cases.group[c]];
const getCaseSummary = (c) =>
  data.listed[c]?.rank ? data.listed[c].summary : data.cases.statusTexts[data.cases.statusIndex[c]];
const formatCaseHeading = (c) =>
  joinText(`Case ${getCaseName(c)}`, getGroup(c).text && `(${getGroup(c).text})`);

const getSubsetSize = (s) => data.subsets[s].length;
const getVariableNames = (s) => data.subsets[s].map((j) => data.variables[j]);

/** Return whether variable `j` is a subject, time or group column that defines a context. */
const isKey = (j) => j >= data.sweptCount;
/** Return whether subset `s` has the columns of a violated formula. */
const isFormula = (s) => data.formulaSubsets.includes(s);
const isCategory = (j) => !isKey(j) && data.columns[j]?.levelCount > 0;
const hasValue = (j, c) => !Number.isNaN(data.columns[j].positions[c]);
const formatValue = (j, c) => `${data.variables[j]} = ${data.columns[j].texts[data.columns[j].textIndex[c]]}`;

/** Read one cell of a mask that `_compress_mask` has packed. */
const isBitSet = ({patterns, patternIndex}, s, c) =>
  (patterns[patternIndex[c]][s >> 3] & (128 >> (s & 7))) > 0;
const isTested = (s, c) => !data.methods.every((method) => isBitSet(method.untested, s, c));
const isInCluster = (s, c) =>
  c >= 0 && !hasCell(s, c) && data.methods.some((method) => isBitSet(method.inCluster, s, c));

/** Return the status label of a cell that none of `methods` flags. */
function getUnflaggedStatus(s, c, methods = data.methods) {
  if (methods.some((method) => isBitSet(method.inCluster, s, c))) return "apart";
  return methods.every((method) => isBitSet(method.untested, s, c)) ? "not tested" : data.unflaggedLabel;
}

/** Return why `method` did not test case `c` on subset `s`, or "" if the page lacks the reason. */
function getUntestedReason(method, s, c) {
  const variables = data.subsets[s];
  const getMaskingReason = (j) => data.columns[j]?.reasons[data.columns[j].reasonIndex?.[c] ?? 0];
  const masked = variables.filter(getMaskingReason);
  const missing = masked.filter((j) => !hasValue(j, c));
  const valueReasons = (missing.length ? missing : masked)
    .slice(0, 3)
    .map((j) => `${data.variables[j]} is ${getMaskingReason(j)}`);
  const hasAllColumns = variables.every((j) => data.columns[j]);
  const numericCount = variables.filter((j) => !isCategory(j) && !isKey(j)).length;
  const isGroupUntested = hasAllColumns && masked.length < numericCount && !missing.length;
  const caseReason = isGroupUntested ? "its group could not be tested" : valueReasons.join(", ");
  return method.untestedReasons[s] ?? caseReason;
}

function formatSubset(s) {
  const names = getVariableNames(s);
  const hasAllVariables = names.length === data.sweptCount && !data.subsets[s].some(isKey);
  if (hasAllVariables && names.length > data.maxAxes / 2) {
    return `all ${formatCount(names.length, "variable")}`;
  }
  if (names.length <= data.maxAxes) return names.join(", ");
  return `${names.slice(0, data.maxAxes).join(", ")} and ${formatInteger(names.length - data.maxAxes)} more`;
}

/** Return a line per method with its result for case `c` on subset `s`, regardless of the filters. */
function formatMethodResults(s, c) {
  const cell = getCell(s, c);
  const lines = data.methods.map((method) => {
    if (cell === undefined || !method.level[cell]) {
      const status = getUnflaggedStatus(s, c, [method]);
      const reason = status === "not tested" && getUntestedReason(method, s, c);
      return joinText(`${method.title}: ${status}`, reason && `(${reason})`);
    }
    const level = method.levels[method.level[cell] - 1];
    const score = method.score[cell];
    const text = joinText(`${method.title}: flagged`, level && `(${level})`);
    return Number.isNaN(score) ? text : `${text}, score ${Number(score.toPrecision(4))}`;
  });
  return data.cases.selected[c] ? lines : [...lines, "The case is not selected"];
}
