// Each sample waits in a <template>, which costs no layout, until a filter shows it. No text is ever parsed as HTML.
"use strict";

const PAGE = 25;
const [search, source, order, kinds, rows, count, more] =
  ["search", "source", "order", "kinds", "rows", "count", "more"].map(id => document.getElementById(id));
const buttons = [...kinds.querySelectorAll("button")];
const plain = text => text.toLowerCase().replace(/\s+/g, " ");
const samples = [...document.querySelectorAll("template[data-kinds]")].map(template => ({
  template,
  source: template.dataset.source,
  kinds: template.dataset.kinds.split(" "),
  step: parseFloat(template.dataset.step),
  probability: parseFloat(template.dataset.probability),
  text: [...template.content.querySelectorAll(":is(.place, .verdict) > *, .why, dd")]
    .map(part => plain(part.textContent)).join("\n"),
}));
let kind;
let matches = [];

function sorted(listed) {
  if (!order.value) return listed;
  const [field, sign] = order.value.startsWith("-") ? [order.value.slice(1), -1] : [order.value, 1];
  const rank = sample => Number.isNaN(sample[field]) ? Number.MAX_VALUE : sign * sample[field];
  return [...listed].sort((a, b) => rank(a) - rank(b));
}

// A formula can't wrap, and part of one reads as another value. A phone shows no scroll bar.
function fitFormulas() {
  const tooWide = box => box.scrollWidth > box.clientWidth + 1;
  for (const cell of [...rows.querySelectorAll(".formula")].filter(tooWide)) cell.textContent = cell.title;
  for (const box of document.querySelectorAll("[open] :is(.question, .response), .wide")) {
    box.classList.toggle("scrolls", tooWide(box));
  }
}

function showMore() {
  const start = rows.childElementCount;
  rows.append(...matches.slice(start, start + PAGE).map(sample => sample.template.content.cloneNode(true)));
  count.textContent = matches.length ? `${rows.childElementCount} of ${matches.length}` : "No sample here matches.";
  more.hidden = rows.childElementCount === matches.length;
  fitFormulas();
  return rows.children[start];
}

// A whole number is found only whole, so that "step 1" is not step 10.
function pattern(term) {
  const escaped = term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp((/^\d/.test(term) ? "(?<!\\d)" : "") + escaped + (/(^|[^.\d])\d+$/.test(term) ? "(?!\\d)" : ""));
}

function filter() {
  const wanted = [...plain(search.value).matchAll(/["“]([^"”]*)["”]?|\S+/g)].map(term => pattern(term[1] ?? term[0]));
  const found = samples.filter(sample =>
    wanted.every(term => term.test(sample.text)) && [sample.source, ""].includes(source.value));
  for (const button of buttons) {
    const here = found.filter(sample => sample.kinds.includes(button.value)).length;
    const totals = button.dataset.totals.split(" ").map(Number);
    const total = wanted.length ? here : totals[source.value] ?? totals.reduce((sum, each) => sum + each);
    button.setAttribute("aria-pressed", button.value === kind);
    button.lastElementChild.textContent = [...new Set([here, total])].map(n => n.toLocaleString("en")).join(" of ");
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

// Writes under a chart the values at the x that `choose` picks among those that are drawn.
function readChart(chart, choose) {
  const points = [...chart.querySelectorAll("circle")].filter(point => point.getBoundingClientRect().width);
  const x = point => point.cx.baseVal.value;
  const places = [...new Set(points.map(x))].sort((a, b) => a - b);
  const before = chart.querySelector(".read");
  const chosen = choose(places, before ? places.indexOf(x(before)) : -1);
  for (const point of chart.querySelectorAll("circle")) point.classList.toggle("read", x(point) === chosen);
  chart.nextElementSibling.value = points.filter(point => x(point) === chosen).map(point => point.textContent).join("\n");
}

for (const chart of document.querySelectorAll("svg[tabindex]")) {
  chart.addEventListener("click", event => {
    const { x } = new DOMPoint(event.clientX).matrixTransform(chart.getScreenCTM().inverse());
    readChart(chart, places => places.sort((a, b) => Math.abs(a - x) - Math.abs(b - x))[0]);
  });
  chart.addEventListener("keydown", event => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (move) readChart(chart, (places, now) => places.at(now < 0 && move < 0 ? -1 : (now + move) % places.length));
  });
}
for (const link of document.querySelectorAll("[data-filter]")) {
  link.addEventListener("click", () => {
    [search.value, source.value, order.value, kind] = ["", "", "step", link.dataset.filter];
    filter();
  });
}
for (const control of [search, source, order]) control.addEventListener("input", filter);
more.addEventListener("click", () => showMore().querySelector("summary").focus());
addEventListener("resize", fitFormulas);
addEventListener("toggle", fitFormulas, true);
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
[search.value, source.value, order.value, kind] = history.state ?? ["", "", "", "all"];
// The report may have been written again since, without that folder or kind.
for (const select of [source, order]) if (select.selectedIndex < 0) select.value = "";
if (!buttons.some(button => button.value === kind)) kind = "all";
filter();
