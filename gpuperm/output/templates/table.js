// The feature table. Only one page of rows is ever in the document, so its length costs nothing.
"use strict";
const PAGE_ROWS = 25;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function bytesOf(base64) {
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
}

const numbersOf = (base64) => new Float32Array(bytesOf(base64).buffer);
const columns = data.columns.map((column) => ({
  ...column,
  values: column.texts ?? numbersOf(column.numbers),
  ends: (column.ends ?? []).map(numbersOf),
  isBound: bytesOf(column.bounds ?? ""),
}));
const outcomes = columns.find((column) => column.name === "outcome").values;
const searched = columns.filter((column) => column.texts && column.name !== "outcome");
const strongestFirst = outcomes.map((_, row) => row);
let sorted = strongestFirst;
let matching = sorted;
let first = 0;

function digits(value) {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 999500)) return value.toExponential(2);
  return size < 999.5 ? value.toPrecision(3) : String(Number(value.toPrecision(3)));
}

const pDigits = (value) => (value < 0.95e-4 ? value.toExponential(0) : value.toPrecision(2));

function cellText(column, row) {
  const value = column.values[row];
  if (column.texts) return value;
  if (Number.isNaN(value)) return "";
  if (column.bounds) return (column.isBound[row] ? "≤ " : "") + pDigits(value);
  const ends = column.ends.map((end) => end[row]).filter(Number.isFinite);
  const interval = ends.length ? ` (${ends.map(digits).join(" to ")})` : "";
  return digits(value) + interval;
}

function show() {
  const body = byId("table").tBodies[0];
  const page = matching.slice(first, first + PAGE_ROWS);
  body.replaceChildren();
  for (const row of page) {
    const line = body.insertRow();
    line.classList.toggle("selected", outcomes[row] === "selected");
    for (const column of columns) {
      const cell = line.insertCell();
      cell.textContent = cellText(column, row);
      if (column.texts) cell.title = cell.textContent;
      else cell.className = "number";
    }
  }
  const [from, to, total] = [first + 1, first + page.length, matching.length].map((n) => n.toLocaleString("en"));
  byId("range").textContent = page.length ? `${from}–${to} of ${total}` : "No match";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_ROWS >= matching.length;
}

function filter() {
  const query = byId("search").value.trim().toLowerCase();
  const wanted = byId("outcome").value;
  const allowed = wanted.split("|");
  matching = sorted.filter(
    (row) =>
      (!wanted || allowed.includes(outcomes[row])) &&
      (!query || searched.some((column) => column.values[row].toLowerCase().includes(query))),
  );
  first = 0;
  show();
}

// Text that is all numbers, such as m/z, sorts by value. Empty cells go last in either direction.
function sortBy(column, direction) {
  const numbers = column.texts ? column.texts.map((text) => (text === "" ? NaN : Number(text))) : column.values;
  const isText = column.texts?.some((text, row) => text !== "" && Number.isNaN(numbers[row]));
  const collator = new Intl.Collator("en", { numeric: true });
  const isEmpty = (row) => (isText ? column.texts[row] === "" : Number.isNaN(numbers[row]));
  const compare = (a, b) => (isText ? collator.compare(column.texts[a], column.texts[b]) : numbers[a] - numbers[b]);
  sorted = [...strongestFirst].sort((a, b) => isEmpty(a) - isEmpty(b) || direction * compare(a, b) || 0);
  filter();
}

const headings = byId("table").tHead.rows[0];
for (const column of columns) {
  const heading = headings.appendChild(document.createElement("th"));
  heading.className = column.texts ? "" : "number";
  heading.appendChild(document.createElement("button")).textContent = column.title;
  heading.addEventListener("click", () => {
    const ascending = heading.getAttribute("aria-sort") !== "ascending";
    for (const other of headings.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    sortBy(column, ascending ? 1 : -1);
  });
}
byId("search").addEventListener("input", filter);
byId("outcome").addEventListener("change", filter);
for (const [id, step] of [["previous", -PAGE_ROWS], ["next", PAGE_ROWS]]) {
  byId(id).addEventListener("click", () => {
    first += step;
    show();
  });
}
filter();
