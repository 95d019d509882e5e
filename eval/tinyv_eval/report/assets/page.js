// Each sample waits in a <template>, which costs no layout, until a filter shows it. No text is ever parsed as HTML.
"use strict";

const PAGE = 25;
const [search, source, order, kinds, rows, count, more] =
  ["search", "source", "order", "kinds", "rows", "count", "more"].map(id => document.getElementById(id));
const samples = [...document.querySelectorAll("template[data-kinds]")].map(template => ({
  template,
  source: template.dataset.source,
  kinds: ["", ...template.dataset.kinds.split(" ")],
  step: parseFloat(template.dataset.step),
  probability: parseFloat(template.dataset.probability),
  text: [...template.content.querySelectorAll(".place > *, dd")].map(part => part.textContent).join("\n").toLowerCase(),
}));
let kind;
let matches = [];

function sorted(listed) {
  if (!order.value) return listed;
  const [field, sign] = order.value.startsWith("-") ? [order.value.slice(1), -1] : [order.value, 1];
  const rank = sample => Number.isNaN(sample[field]) ? Number.MAX_VALUE : sign * sample[field];
  return [...listed].sort((a, b) => rank(a) - rank(b));
}

// A formula can't wrap, and part of one reads as another value.
function fitFormulas() {
  const tooWide = [...rows.querySelectorAll(".formula")].filter(cell => cell.scrollWidth > cell.clientWidth + 1);
  for (const cell of tooWide) cell.textContent = cell.title;
}

function showMore() {
  const start = rows.childElementCount;
  rows.append(...matches.slice(start, start + PAGE).map(sample => sample.template.content.cloneNode(true)));
  count.textContent = matches.length ? `${rows.childElementCount} of ${matches.length}` : "No sample here matches.";
  more.hidden = rows.childElementCount === matches.length;
  fitFormulas();
  return rows.children[start];
}

function filter() {
  const wanted = [...search.value.toLowerCase().matchAll(/["“]([^"”]*)["”]?|\S+/g)].map(term => term[1] ?? term[0]);
  const found = samples.filter(sample =>
    wanted.every(term => sample.text.includes(term)) && [sample.source, ""].includes(source.value));
  for (const button of kinds.children) {
    button.setAttribute("aria-pressed", button.value === kind);
    button.lastElementChild.textContent = found.filter(sample => sample.kinds.includes(button.value)).length;
  }
  matches = sorted(found.filter(sample => sample.kinds.includes(kind)));
  rows.replaceChildren();
  showMore();
  remember();
}

// For Back and for a reload. A browser would put back the fields alone, and after this script has run.
function remember() {
  history.replaceState([search.value, source.value, order.value, kind], "");
}

for (const control of [search, source, order]) control.addEventListener("input", filter);
more.addEventListener("click", () => showMore().querySelector("summary").focus());
addEventListener("resize", fitFormulas);
addEventListener("hashchange", remember);
kinds.addEventListener("click", event => {
  kind = event.target.closest("button")?.value ?? kind;
  filter();
});
rows.addEventListener("click", event => {
  if (!event.target.matches("button")) return;
  const [response, raw] = event.target.parentElement.querySelectorAll(".response, .raw");
  [response.hidden, raw.hidden] = [raw.hidden, response.hidden];
  event.target.setAttribute("aria-pressed", response.hidden);
});
[search.value, source.value, order.value, kind] = history.state ?? ["", "", "", ""];
// The report may have been written again since, without that folder or kind.
for (const select of [source, order]) if (select.selectedIndex < 0) select.value = "";
if (![...kinds.children].some(button => button.value === kind)) kind = "";
filter();
