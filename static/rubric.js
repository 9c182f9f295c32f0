// Adding and removing criteria in the rubric's editor.
"use strict";

const criteria = document.getElementById("criteria");
const addCriterion = document.getElementById("add-criterion");

addCriterion.addEventListener("click", () => {
  criteria.append(document.getElementById("blank-criterion").content.cloneNode(true));
  criteria.lastElementChild.querySelector("input").focus();
});

criteria.addEventListener("click", (event) => {
  if (!event.target.matches("[data-removes-criterion]")) return;
  event.target.closest(".criterion").remove();
  addCriterion.focus();
});

// Enter in a one-line field would save a version, and perhaps start a round, halfway through an edit.
criteria.form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.isComposing && event.target.matches("input")) event.preventDefault();
});
