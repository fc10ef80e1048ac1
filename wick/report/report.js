"use strict";
const byId = (id) => document.getElementById(id);
const collator = new Intl.Collator(undefined, { numeric: true });

// Sort `rows` in place when a heading is clicked. Missing numbers come last in either direction.
function makeSortable(table, rows, show) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    heading.querySelector("button")?.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const isText = heading.classList.contains("text");
      const key = (cell) => (isText ? cell.textContent : Number(cell.dataset.value));
      const keys = new Map(rows.map((row) => [row, key(row.cells[column])]));
      const order = isText
        ? (a, b) => sign * collator.compare(a, b)
        : (a, b) => isNaN(a) - isNaN(b) || sign * ((a > b) - (a < b));
      rows.sort((a, b) => order(keys.get(a), keys.get(b)));
      show();
    });
  });
}

for (const table of document.querySelectorAll("table:not(#observables)")) {
  const rows = [...table.tBodies[0].rows];
  makeSortable(table, rows, () => table.tBodies[0].replaceChildren(...rows));
}

const body = byId("observables").tBodies[0];
const rows = [...body.rows, ...byId("further-rows").content.children];
const pageSize = body.rows.length;
let limit = pageSize;

function matches(row, wanted) {
  return [...row.querySelectorAll(".text")].some((c) => c.textContent.toLowerCase().includes(wanted));
}

function showRows(first) {
  const wanted = byId("filter").value.trim().toLowerCase();
  const matching = wanted ? rows.filter((row) => matches(row, wanted)) : rows;
  const shown = matching.slice(0, limit);
  if (first && !shown.includes(first)) shown.unshift(first);
  body.replaceChildren(...shown);
  const count = (list) => list.length.toLocaleString("en");
  byId("count").textContent = `${count(shown)} of ${count(rows)} rows`;
  byId("more").hidden = matching.length <= limit;
}

makeSortable(byId("observables"), rows, () => showRows());
byId("filter").addEventListener("input", () => showRows());
byId("more").hidden = rows.length <= limit;
byId("more").addEventListener("click", () => {
  limit += pageSize;
  showRows();
});
byId("plot")?.addEventListener("click", (event) => {
  const found = rows.find((row) => row.dataset.row === event.target.dataset.row);
  if (!found) return;
  rows.forEach((row) => row.classList.toggle("found", row === found));
  showRows(found);
  found.scrollIntoView({ block: "center" });
});
