// DOM, text and tooltip helpers. Text is inserted as text nodes, so a label is never parsed as markup.

const getElement = (id) => document.getElementById(id);
const clamp = (x, low, high) => Math.max(low, Math.min(x, high));
const compareNumbers = (a, b) => a - b;
const formatInteger = (n) => n.toLocaleString("en");
const formatCount = (n, noun) => `${formatInteger(n)} ${noun}${n === 1 ? "" : "s"}`;
const formatPart = (n, total, noun) =>
  n === total ? formatCount(n, noun) : `${formatInteger(n)} of the ${formatCount(total, noun)}`;

/** Join the truthy `fragments` with spaces. */
const joinText = (...fragments) => fragments.filter(Boolean).join(" ");

/** Set `attributes` on `element`, append `children`, and return it. */
function updateElement(element, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const createHtml = (tag, attributes = {}, ...children) =>
  updateElement(document.createElement(tag), attributes, children);
const createSvg = (tag, attributes = {}, ...children) =>
  updateElement(document.createElementNS(getElement("cells").namespaceURI, tag), attributes, children);
const createRect = (x, y, width, height, attributes) =>
  createSvg("rect", {x, y, width, height, ...attributes});
const createPath = (className, d) => createSvg("path", {class: className, d});
const createCircle = ([cx, cy], r, attributes) => createSvg("circle", {cx, cy, r, ...attributes});
const createTriangle = ([x, y], r) => createPath("in-cluster", `M${x} ${y - r}l${r} ${2 * r}h${-2 * r}z`);
const createDiamond = ([x, y]) => createPath("expected", `M${x - 5} ${y}l5 -5l5 5l-5 5z`);
const createLabel = (x, y, text, className = "") => createSvg("text", {x, y, class: className}, text);
const createRotatedLabel = (x, y, text, className = "") =>
  createSvg("text", {transform: `translate(${x} ${y}) rotate(-90)`, class: className}, text);
const createLegendEntry = (text, ...marks) =>
  createHtml("span", {}, createSvg("svg", {width: 13, height: 13}, ...marks), text);

const canvasContext = document.createElement("canvas").getContext("2d");

/** Return the width in pixels of `text` in the font of the SVG labels. */
function measureText(text, isBold = false) {
  canvasContext.font = `${isBold ? "bold " : ""}11px system-ui, sans-serif`;
  return canvasContext.measureText(text).width;
}

/** Shorten `text` to `maxWidth` pixels. The middle is removed, because long labels differ at their ends. */
function truncateText(text, maxWidth, isBold = false) {
  const width = measureText(text, isBold);
  if (width <= maxWidth) return text;
  const characters = [...text];
  for (let length = Math.floor((characters.length * maxWidth) / width); length > 1; length--) {
    const tailLength = Math.ceil(length / 2);
    const head = characters.slice(0, length - tailLength).join("");
    const truncated = `${head}…${characters.slice(-tailLength).join("")}`;
    if (measureText(truncated, isBold) <= maxWidth) return truncated;
  }
  return "…";
}

/** Show `text` beside the viewport point (`x`, `y`), within the viewport. Empty text hides the tooltip. */
function showTooltip(text, x, y) {
  const tooltip = getElement("tooltip");
  tooltip.hidden = !text;
  if (!text) return;
  const firstLine = text.split("\n", 1)[0];
  tooltip.replaceChildren(createHtml("strong", {}, firstLine), text.slice(firstLine.length));
  const gap = 14;
  const computeOffset = (anchor, size, limit) =>
    Math.max(0, anchor + gap + size > limit ? anchor - gap - size : anchor + gap);
  tooltip.style.left = `${computeOffset(x, tooltip.offsetWidth, document.documentElement.clientWidth)}px`;
  tooltip.style.top = `${computeOffset(y, tooltip.offsetHeight, innerHeight)}px`;
}

function hideTooltip() {
  showTooltip("");
}

/** Return the [x, y] of the pointer `event`, relative to `element`. */
function getPointerPosition(element, event) {
  const {left, top} = element.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

/** Call `onActivate(case)` on a click or a navigation key in the listbox `list`, which is one tab stop. */
function bindCaseList(list, onActivate) {
  list.addEventListener("click", (event) => {
    const option = event.target.closest("[role=option]");
    if (option) onActivate(Number(option.dataset.case));
  });
  list.addEventListener("keydown", (event) => {
    const options = [...list.children];
    const lastIndex = options.length - 1;
    const index = options.findIndex((option) => option.dataset.case === list.dataset.lastCase);
    const newIndex = {
      ArrowDown: index + 1, ArrowRight: index + 1, ArrowUp: index - 1, ArrowLeft: index - 1,
      PageDown: index + 10, PageUp: index - 10, Home: 0, End: lastIndex, Enter: index,
    }[event.key];
    if (newIndex === undefined || lastIndex < 0 || event.altKey) return;
    event.preventDefault();
    onActivate(Number(options[clamp(newIndex, 0, lastIndex)].dataset.case));
  });
}

/**
 * Render a listbox of cases. If no case is active, the list stays at the last one that was.
 * @param list The listbox element.
 * @param cases The cases to list.
 * @param createOption Returns the element for one case.
 * @param activeCase The active case, or -1.
 * @param cacheKey What else the options depend on. They are rebuilt only if it or `cases` has changed.
 */
function renderCaseList(list, cases, createOption, activeCase, cacheKey) {
  const contentKey = `${cacheKey}:${cases}`;
  const isStale = list.dataset.contentKey !== contentKey;
  const hasMoved = activeCase >= 0 && list.dataset.lastCase !== `${activeCase}`;
  if (hasMoved) list.dataset.lastCase = activeCase;
  if (isStale) {
    list.dataset.contentKey = contentKey;
    list.replaceChildren(...cases.map((c) =>
      updateElement(createOption(c), {role: "option", id: `${list.id}-${c}`, "data-case": c})));
    list.scrollTop = 0;
  }
  cases.forEach((c, index) => list.children[index].setAttribute("aria-selected", c === activeCase));
  const option = getElement(`${list.id}-${list.dataset.lastCase}`);
  list.setAttribute("aria-activedescendant", option?.id ?? "");
  if (!option || !(isStale || hasMoved)) return;
  // `scrollIntoView` would also scroll the page, or the notebook that embeds it.
  const optionRect = option.getBoundingClientRect();
  const listRect = list.getBoundingClientRect();
  list.scrollTop += Math.min(optionRect.top - listRect.top, Math.max(0, optionRect.bottom - listRect.bottom));
}
