"use strict";
const form = document.getElementById("filter");
if (form) {
  const words = (element) => element.querySelector("summary").textContent.toLowerCase();
  const operations = Array.from(document.querySelectorAll(".operation"), (element) => ({
    element,
    startedOpen: element.open,
    name: element.querySelector("h3").textContent.toLowerCase(),
    scenarios: Array.from(element.querySelectorAll(".scenario"), (scenario) => ({ element: scenario, words: words(scenario) })),
  }));

  const filter = () => {
    const terms = form.querySelector("[type=search]").value.toLowerCase().split(/\s+/).filter(Boolean);
    const unwanted = new Set(Array.from(form.querySelectorAll("[type=checkbox]:not(:checked)"), (box) => box.value));
    const filtering = terms.length > 0 || unwanted.size > 0;
    for (const operation of operations) {
      for (const { element, words } of operation.scenarios) {
        element.hidden = unwanted.has(element.dataset.status) || !terms.every((term) => words.includes(term) || operation.name.includes(term));
      }
      operation.element.hidden = filtering && operation.scenarios.every(({ element }) => element.hidden);
      operation.element.open = terms.length > 0 || operation.startedOpen;
    }
    document.getElementById("no-match").hidden = operations.some(({ element }) => !element.hidden);
  };

  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
}
