// Marks on an item's text: everyone's where they are revealed, and on the labelling page your own, which you can change.
"use strict";

const marks = (() => {
  const BOUNDARY = new RegExp(document.currentScript.dataset.boundary, "gm");
  const SIDES = ["first", "second"];
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const button = () => document.querySelector("[data-mark]");
  const marking = () => button()?.ariaPressed === "true";
  // With several dimensions a mark is of the outlined one.
  const asked = () => document.querySelector(".ask.active")?.dataset.ask ?? "";
  let byDimension = {};
  const own = (dimension = asked()) => (byDimension[dimension] ??= []);

  function placeOf(element, name) {
    const [field, first, last] = element.dataset[name].split(" ");
    return [field, Number(first), Number(last)];
  }

  // Offsets count code points, as the server does.
  function split(source) {
    if (source.firstElementChild) return;
    const [field, start] = placeOf(source, "text");
    const text = source.textContent;
    const pieces = document.createDocumentFragment();
    let [from, at] = [0, start];
    for (const { index, 0: gap } of [...text.matchAll(BOUNDARY), { index: text.length, 0: "" }]) {
      const said = text.slice(from, index);
      const end = at + [...said].length;
      const sentence = Object.assign(document.createElement("span"), { textContent: said });
      if (said.trim()) Object.assign(sentence, { className: "sentence", tabIndex: -1 }).dataset.span = `${field} ${at} ${end}`;
      pieces.append(sentence, gap);
      [from, at] = [index + gap.length, end + gap.length];
    }
    source.replaceChildren(pieces);
  }

  function touches(mark, element) {
    const isStep = element.matches(".turn");
    const [field, first, last] = placeOf(element, isStep ? "place" : "span");
    if (isStep !== "step" in mark || (mark.field ?? field) !== field) return false;
    return isStep ? first <= mark.step && mark.step <= last : mark.start < last && first < mark.end;
  }

  function paint() {
    const every = Object.values(byDimension).flat();
    for (const source of all("[data-text]")) {
      const [field, start] = placeOf(source, "text");
      const holds = every.some((mark) => mark.field === field && mark.end > start && mark.start < start + source.textContent.length);
      const apart = holds || marking() || Boolean(button() && source.closest(".turn.open"));
      if (apart) split(source);
      source.classList.toggle("split", apart);
    }
    for (const element of all(".turn, [data-span]")) {
      const found = every.filter((mark) => touches(mark, element));
      element.classList.toggle("marked", found.length > 0);
      element.classList.toggle("by-others", found.length > 0 && found.every((mark) => mark.judge || !own().includes(mark)));
      element.dataset.by = [...new Set(found.map((mark) => mark.by).filter(Boolean))].join(", ");
    }
    for (const note of all("[data-marked]")) {
      const mine = own(note.closest(".ask")?.dataset.ask ?? "");
      const bySide = [0, 1, 2].map((side) => inWords(mine.filter((mark) => SIDES.indexOf(mark.field) + 1 === side), side));
      note.textContent = mine.length ? `Marked: ${bySide.filter(Boolean).join("; ")}` : "";
    }
  }

  // `side` is 1 or 2 in one of a pair, and otherwise 0.
  function inWords(some, side) {
    const numbers = some.filter((mark) => "step" in mark).map((mark) => `step ${mark.step}`);
    const count = some.length - numbers.length;
    const words = [...numbers, ...(count ? [`${count} sentence${count > 1 ? "s" : ""}`] : [])].join(", ");
    return words && side ? `${words} in ${document.querySelector("[data-paired]").dataset.paired} ${side}` : words;
  }

  function toggle(element, on = !own().some((mark) => touches(mark, element))) {
    const isStep = element.matches(".turn");
    const [field, first, last] = placeOf(element, isStep ? "place" : "span");
    const mark = isStep ? { step: first, ...(SIDES.includes(field) && { field }) } : { field, start: first, end: last };
    byDimension[asked()] = [...own().filter((other) => !touches(other, element)), ...(on ? [mark] : [])];
    paint();
    element.dispatchEvent(new Event("input", { bubbles: true }));
  }

  // Formatted text lacks the source's signs, so the two are matched by their letters and digits.
  function selected() {
    const letters = (text) => text.replace(/[^\p{L}\p{N}]/gu, "");
    const selection = getSelection();
    if (selection.isCollapsed) return [];
    const range = selection.getRangeAt(0);
    const shown = range.startContainer.parentElement.closest(".rendered, [data-text]");
    const source = shown?.matches(".rendered") ? shown.nextElementSibling : shown;
    if (!source?.dataset.text) return [];
    const before = range.cloneRange();
    before.collapse(true);
    before.setStart(shown, 0);
    const [wanted, passed] = [letters(range.toString()), letters(before.toString()).length];
    split(source);
    const start = wanted ? letters(source.textContent).indexOf(wanted, passed) : -1;
    let at = 0;
    return all(".sentence", source).filter((sentence) => start >= 0 && at < start + wanted.length && start < (at += letters(sentence.textContent).length));
  }

  function setMarking(on) {
    button().ariaPressed = on;
    document.querySelector(".step-keys").hidden = !on && !document.querySelector(".turn");
    document.getElementById("item").classList.toggle("marking", on);
    paint();
  }

  function press(byKey) {
    const sentences = selected();
    if (sentences.length) {
      getSelection().removeAllRanges();
      return sentences.forEach((sentence) => toggle(sentence, true));
    }
    if (byKey && steps.current()?.checkVisibility()) return toggle(steps.current());
    setMarking(byKey || !marking());
    if (byKey) steps.goTo(document.querySelector(".answer .sentence") ?? all(".turn.assistant").at(-1));
  }

  document.addEventListener("click", (event) => {
    if (!button()) return;
    if (event.target.closest("[data-mark]")) return press(event.detail === 0);
    const target = event.target.closest(".split .sentence") ?? event.target.closest(".turn > :is(.number, .tag)")?.parentElement;
    if (!target || !getSelection().isCollapsed) return;
    steps.goTo(target);
    toggle(target);
  });
  for (const name of ["unfold", "ask"]) document.addEventListener(name, () => (name === "unfold" || Object.values(byDimension).flat().length) && paint());

  function show(given) {
    byDimension = given;
    if (Object.values(given).flat().length || document.querySelector(".marked")) paint();
  }

  const painted = document.querySelector("[data-painted]")?.dataset.painted;
  if (painted) show({ "": JSON.parse(painted) });
  return { own, show, marking };
})();
