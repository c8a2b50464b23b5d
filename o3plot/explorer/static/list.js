// The ranked list of cases. While the search box has a query, the list shows the matches instead.

const MAX_MATCHES = 50;
// The collator also equates letters such as ø and ß, which Unicode normalization does not decompose.
const collator = new Intl.Collator("en", {sensitivity: "base"});
const isSameName = (a, b) => collator.compare(a, b) === 0;
const normalizeName = (name) =>
  name.normalize("NFKD").replace(/[\p{Diacritic}\s_]/gu, "").toLowerCase() || name;
const normalizedNames = data.cases.names.map(normalizeName);
const hasAllCases = allCases.length === data.cases.total;
const getQuery = () => getElement("search").value.trim();

/** Return the `exact` and `prefix` matches of `query`, and `all`: those two, then the substring matches. */
function findMatches(query) {
  const normalized = normalizeName(query);
  const isEquivalent = (c) => isSameName(normalizedNames[c], normalized);
  const matches = allCases.filter((c) => normalizedNames[c].includes(normalized) || isEquivalent(c));
  const identical = matches.filter((c) => getCaseName(c) === query);
  const exact = identical.length ? identical : matches.filter(isEquivalent);
  const prefix = matches.filter((c) => normalizedNames[c].startsWith(normalized));
  return {exact, prefix, all: [...new Set([...exact, ...prefix, ...matches])]};
}

/**
 * Return the one case that `query` identifies, or -1. A prefix must be unique in the whole table, and must
 * not end in a digit, because the prefix of a number is a different number.
 */
function resolveQuery(query) {
  const {exact, prefix} = findMatches(query);
  if (exact.length) return exact.length === 1 ? exact[0] : -1;
  return prefix.length === 1 && hasAllCases && !/\d$/.test(query) ? prefix[0] : -1;
}

function formatSearchNote(query, {exact, all}) {
  const limitNote = all.length > MAX_MATCHES ? `; here are the first ${MAX_MATCHES}` : "";
  const substringNote =
    all.length > exact.length ? `“${query}” occurs in ${formatCount(all.length, "name")}${limitNote}.` : "";
  if (exact.length) return substringNote;
  if (hasAllCases) return joinText(`No case is named “${query}”.`, substringNote);
  const absence = `is not on this page, which holds ${formatPart(allCases.length, data.cases.total, "case")}`;
  const omittedByStatus = {flagged: data.cases.omittedFlagged, apart: data.cases.omittedInCluster};
  for (const [status, names] of Object.entries(omittedByStatus)) {
    const match = names.find((name) => isSameName(normalizeName(name), normalizeName(query)));
    if (match) return joinText(`Case ${match} is ${status}, but ${absence}.`, substringNote);
  }
  const note = `“${query}” ${absence}. If the table has such a case, it is ${data.unflaggedLabel}.`;
  return joinText(note, substringNote);
}

function formatRankingNote(cases) {
  if (data.isNearestOnly) {
    return data.listed[0]?.rank ? "None is flagged. These came nearest." : "No case has a score.";
  }
  const {flaggedCaseCount, flagCounts, phrase} = state.level;
  if (!flaggedCaseCount) return `${joinText("No case is flagged", phrase)}.`;
  const rankedCount = cases.filter((c) => data.listed[c].rank && flagCounts[c]).length;
  const countText = formatPart(rankedCount, flaggedCaseCount, "case");
  return `${joinText(rankedCount < flaggedCaseCount && "Shows", countText, "flagged", phrase)}.`;
}

function createListItem(c) {
  const createRank = (text) => createHtml("span", {class: "rank"}, text);
  const createText = (name, text) => createHtml("span", {}, createHtml("b", {}, name), `: ${text}`);
  const cluster = !getQuery() && getCluster(c);
  if (cluster) return createHtml("li", {}, createRank("▲"), createText("Apart", cluster.line));
  const {rank, severity} = data.listed[c] ?? {};
  return createHtml(
    "li",
    {},
    createRank(rank && !data.isNearestOnly ? `${formatInteger(rank)}.` : ""),
    createText(getCaseName(c), getCaseSummary(c)),
    createHtml("span", {class: "severity"}, severity ?? ""),
  );
}

function renderList() {
  const query = getQuery();
  const matches = query && findMatches(query);
  const ranked = data.isNearestOnly ? [...data.listed.keys()] : [...state.cases].sort(compareNumbers);
  const cases = matches ? matches.all.slice(0, MAX_MATCHES) : ranked;
  const note = matches ? formatSearchNote(query, matches) : formatRankingNote(cases);
  const heading = data.isNearestOnly ? "Most extreme cases" : "To check, worst first";
  getElement("list-heading").textContent = heading;
  getElement("list-note").textContent = joinText(note, data.cases.note);
  getElement("severity-note").hidden = !cases.some((c) => data.listed[c]?.severity);
  renderCaseList(getElement("list"), cases, createListItem, state.case, !query);
}

bindCaseList(getElement("list"), activateCase);
getElement("list").addEventListener("click", scrollToPlot);
getElement("search").addEventListener("input", renderList);
getElement("search").addEventListener("keydown", (event) => {
  if (event.key === "ArrowDown") {
    event.preventDefault();
    getElement("list").focus();
    getElement("list").firstChild?.click();
  }
  const c = event.key === "Enter" && getQuery() ? resolveQuery(getQuery()) : -1;
  if (c < 0) return;
  getElement("search").value = "";
  activateCase(c);
});
