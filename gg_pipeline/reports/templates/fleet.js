const table = document.getElementById("ranking");
const headings = Array.from(table.tHead.rows[0].cells);
const rows = Array.from(table.tBodies[0].rows);
const searchInput = document.getElementById("find");
const periodSelect = document.getElementById("period");
const groupSelects = document.querySelectorAll("select[name=group]");
const sortCollator = new Intl.Collator(undefined, { numeric: true });
const searchCollator = new Intl.Collator("en", { sensitivity: "base" });

// The state is kept in the history entry, so that Back and Reload restore it. The limits exist
// because laying out thousands of rows takes seconds.
const state = {
  query: "", period: "all", group: "", sortColumn: 0, sortSign: 1, rowLimit: 200, attentionLimit: 6,
  ...history.state,
};
// A restored state can name a month or a group that a newer page no longer has.
const hasOption = (select, value) => Array.from(select?.options ?? []).some((option) => option.value === value);
if (!hasOption(periodSelect, state.period)) state.period = "all";
if (!hasOption(groupSelects[0], state.group)) state.group = "";
let renderedPeriod = "all";
let renderedOrder = "all,0,1";

function normalizeText(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toUpperCase();
}

// The collator also equates letters that have no decomposition, such as Ø and O.
function containsText(text, query) {
  for (let start = 0; start + query.length <= text.length; start++) {
    if (!searchCollator.compare(text.slice(start, start + query.length), query)) return true;
  }
  return false;
}

const drivers = rows.map((row) => ({
  row,
  periods: JSON.parse(row.dataset.periods),
  searchText: normalizeText(Array.from(row.cells[1].querySelectorAll("bdi"), (part) => part.textContent).join("\n")),
}));

function formatDriverCount(count) {
  return `${count.toLocaleString("en")} driver${count === 1 ? "" : "s"}`;
}

function isInGroup(element) {
  return !state.group || element.dataset.group === state.group;
}

function fillPeriodCells({ row, periods }) {
  if (!periods[state.period]) return;
  const [rank, score, low, high, ...lastCells] = periods[state.period];
  row.cells[0].textContent = rank;
  lastCells.forEach((text, index) => (row.cells[headings.length - lastCells.length + index].textContent = text));
  const scoreCell = row.querySelector(".score-cell");
  if (!scoreCell) return;
  const [value, gauge, interval] = scoreCell.children;
  value.textContent = score;
  gauge.style.cssText = `--score:${score};--low:${low};--high:${high}`;
  interval.textContent = `${low}–${high}`;
}

// Returns null for a cell with no value.
function getSortKey(row, column) {
  const cell = row.cells[column];
  const text = cell.dataset.key ?? (cell.querySelector("a, b") ?? cell).textContent.trim();
  if ("text" in headings[column].dataset) return text || null;
  const number = Number(text.replace(/[,%]/g, "").replace("<1", "0.1"));
  return text && !Number.isNaN(number) ? number : null;
}

function sortRows() {
  const compare = "text" in headings[state.sortColumn].dataset ? sortCollator.compare : (a, b) => a - b;
  const keyed = rows.map((row) => ({ row, key: getSortKey(row, state.sortColumn), rank: getSortKey(row, 0) }));
  // Rows with no value stay last in either direction.
  keyed.sort((a, b) => (a.key === null) - (b.key === null) || state.sortSign * compare(a.key, b.key) || a.rank - b.rank);
  table.tBodies[0].replaceChildren();
  for (const { row } of keyed) table.tBodies[0].append(row);
  table.querySelector("[aria-sort]").removeAttribute("aria-sort");
  headings[state.sortColumn].setAttribute("aria-sort", state.sortSign > 0 ? "ascending" : "descending");
}

// Marks the visible elements beyond the limit as overflow, and returns the visible count.
function applyLimit(elements, limit, moreButtonId) {
  let visibleCount = 0;
  for (const element of Array.from(elements)) {
    element.classList.toggle("overflow", !element.hidden && ++visibleCount > limit);
  }
  document.getElementById(moreButtonId).hidden = visibleCount <= limit;
  return visibleCount;
}

function renderRanking() {
  const order = [state.period, state.sortColumn, state.sortSign].join();
  if (renderedPeriod !== state.period) drivers.forEach(fillPeriodCells);
  if (renderedOrder !== order) sortRows();
  [renderedPeriod, renderedOrder] = [state.period, order];
  document.getElementById("drivers").classList.toggle("single-month", state.period !== "all");
  const query = normalizeText(state.query.trim());
  for (const { row, periods, searchText } of drivers) {
    row.hidden = !(periods[state.period] && isInGroup(row) && containsText(searchText, query));
  }
  const matchCount = applyLimit(table.tBodies[0].rows, state.rowLimit, "more");
  document.getElementById("no-match").hidden = matchCount > 0 || !rows.length;
  const filters = [periodSelect.selectedOptions[0].text, state.group, query && `“${state.query.trim()}”`];
  document.getElementById("selection").textContent = `${filters.filter(Boolean).join(" · ")}: ${formatDriverCount(matchCount)}`;
  for (const row of document.querySelectorAll("#group-summaries [data-period]")) {
    row.hidden = row.dataset.period !== state.period || !isInGroup(row);
  }
}

function renderAttention() {
  const items = document.querySelectorAll("#attention li");
  for (const item of items) item.hidden = !isInGroup(item);
  const count = applyLimit(items, state.attentionLimit, "more-attention");
  const scope = state.group && ` in ${state.group}`;
  document.getElementById("attention-count").textContent = count
    ? `${formatDriverCount(count)}${scope}, as of the latest driving.`
    : `Nobody${scope} stands out for high risk, a falling score, speeding or missing data.`;
}

function updateState(changes) {
  Object.assign(state, changes);
  if (state.period !== "all" && headings[state.sortColumn].matches(".all-driving")) {
    Object.assign(state, { sortColumn: 0, sortSign: 1 });
  }
  if (searchInput.value !== state.query) searchInput.value = state.query;
  periodSelect.value = state.period;
  for (const select of groupSelects) select.value = state.group;
  renderRanking();
  renderAttention();
  history.replaceState(state, "");
}

headings.forEach((heading, column) => heading.addEventListener("click", () => {
  updateState({ sortColumn: column, sortSign: column === state.sortColumn ? -state.sortSign : 1 });
}));
searchInput.addEventListener("input", () => updateState({ query: searchInput.value }));
periodSelect.addEventListener("change", () => updateState({ period: periodSelect.value }));
for (const select of groupSelects) select.addEventListener("change", () => updateState({ group: select.value }));
document.getElementById("more").addEventListener("click", () => updateState({ rowLimit: rows.length }));
document.getElementById("more-attention").addEventListener("click", () => updateState({ attentionLimit: rows.length }));
// A link to a section starts a history entry that has no state yet.
addEventListener("hashchange", () => updateState({}));
updateState({});
