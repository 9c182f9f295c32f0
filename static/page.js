// What every page has: keys that press the control naming them, dialogs, copy buttons and the plain-text view.
"use strict";

const typing = (element) =>
  element.matches("textarea, select, input:not([type=checkbox], [type=radio], [type=submit], [type=button])");

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (typing(event.target)) {
    const leaves = event.key === "Enter" && !event.shiftKey && "enterLeaves" in event.target.dataset;
    if (leaves) event.preventDefault();
    if (leaves || event.key === "Escape") event.target.blur();
    return;
  }
  const scope = document.querySelector("dialog[open]") ?? document;
  // The digit row types other characters on some layouts.
  const digit = !event.shiftKey && /^Digit\d$/.test(event.code) ? event.code.at(-1) : null;
  const key = CSS.escape(digit ?? event.key.toLowerCase());
  if (event.key === "Enter" && event.target.matches("a, button, summary")) return;
  const control = [...scope.querySelectorAll(`[data-key~="${key}"]`)].find((found) => !found.closest("[hidden], dialog:not([open])"));
  if (!control) return;
  event.preventDefault();
  if (event.repeat && !("repeats" in control.dataset)) return;
  if (typing(control)) control.focus();
  else control.click();
});

// A held Enter or space would press the focused button again and again.
document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) event.preventDefault();
});

// The second click of a double click would send the form again, or fall on a button of the next page.
document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (event.detail > 1 && button?.type === "submit" && button.form?.method === "post") event.preventDefault();
});

function showPlain(plain) {
  document.documentElement.classList.toggle("plain", plain);
  for (const button of document.querySelectorAll("[data-plain]")) button.setAttribute("aria-pressed", plain);
}
showPlain(localStorage.getItem("plain") === "true");

document.addEventListener("click", async (event) => {
  const control = event.target.closest("[data-opens], [data-closes], [data-copies], [data-plain]");
  if (!control) return;
  if ("opens" in control.dataset) document.getElementById(control.dataset.opens).showModal();
  if ("closes" in control.dataset) control.closest("dialog").close();
  if ("plain" in control.dataset) {
    localStorage.setItem("plain", localStorage.getItem("plain") !== "true");
    showPlain(localStorage.getItem("plain") === "true");
  }
  if ("copies" in control.dataset) {
    const field = document.getElementById(control.dataset.copies);
    field.select();
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(field.value);
    control.textContent = "Copied";
  }
});

document.addEventListener("change", (event) => {
  if (event.target.matches("[data-submits]")) event.target.form.requestSubmit();
});
