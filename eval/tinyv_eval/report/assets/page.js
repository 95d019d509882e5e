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
  text: [...template.content.querySelectorAll(".place, dd")].map(part => part.textContent).join("\n").toLowerCase(),
}));
let kind = "";
let matches = [];

function sorted(listed) {
  if (!order.value) return listed;
  const [field, sign] = order.value.startsWith("-") ? [order.value.slice(1), -1] : [order.value, 1];
  const rank = sample => Number.isNaN(sample[field]) ? Number.MAX_VALUE : sign * sample[field];
  return [...listed].sort((a, b) => rank(a) - rank(b));
}

function showMore() {
  const start = rows.childElementCount;
  rows.append(...matches.slice(start, start + PAGE).map(sample => sample.template.content.cloneNode(true)));
  count.textContent = matches.length ? `${rows.childElementCount} of ${matches.length}` : "No sample here matches.";
  more.hidden = rows.childElementCount === matches.length;
}

function filter() {
  const wanted = search.value.trim().toLowerCase();
  const found = samples.filter(sample => sample.text.includes(wanted) && [sample.source, ""].includes(source.value));
  for (const button of kinds.children) {
    button.setAttribute("aria-pressed", button.value === kind);
    button.lastElementChild.textContent = found.filter(sample => sample.kinds.includes(button.value)).length;
  }
  matches = sorted(found.filter(sample => sample.kinds.includes(kind)));
  rows.replaceChildren();
  showMore();
}

for (const control of [search, source, order]) control.addEventListener("input", filter);
more.addEventListener("click", showMore);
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
filter();
