// The labelling page's answers when it asks about several dimensions. label.js sends them, and keeps them until stored.
"use strict";

const asks = (() => {
  const cards = () => [...document.querySelectorAll("[data-ask]")];
  const active = () => document.querySelector(".ask.active");
  const choiceOf = (card) => card.querySelector("[aria-pressed=true]")?.dataset.answer ?? "";
  const boxes = (card) => [...card.querySelectorAll("[name=criteria]")];
  const ticks = (card) => boxes(card).filter((box) => box.checked).map((box) => box.value);
  const given = () => JSON.parse(document.getElementById("item").dataset.given ?? "{}");

  function press(card, choice) {
    for (const button of card.querySelectorAll("[data-answer]")) button.setAttribute("aria-pressed", button.dataset.answer === choice);
  }

  // Keys press the outlined card's controls alone.
  function activate(card, { scroll = true } = {}) {
    if (!card) return;
    for (const other of cards()) {
      other.classList.toggle("active", other === card);
      for (const control of other.querySelectorAll("[data-keys]")) control.dataset.key = other === card ? control.dataset.keys : "";
    }
    document.dispatchEvent(new Event("ask"));
    if (scroll) card.scrollIntoView({ block: "nearest" });
  }

  const answers = () => cards().map((card) => [Number(card.dataset.ask), choiceOf(card), ticks(card), marks.own(card.dataset.ask)]);

  function fill(saved) {
    marks.show(Object.fromEntries(saved.map(([pk, , , marked = []]) => [pk, marked])));
    for (const [pk, choice, failed] of saved) {
      const card = document.querySelector(`[data-ask="${Number(pk)}"]`);
      if (!card) continue;
      press(card, choice);
      for (const box of boxes(card)) box.checked = failed.includes(box.value);
    }
    if (!active() || choiceOf(active())) activate(cards().find((card) => !choiceOf(card)) ?? active() ?? cards()[0], { scroll: false });
    return cards().every(choiceOf);
  }

  // `after` is the dimension that was answered last, when the page stays on its item.
  function arrive(after) {
    fill(Object.entries(given()).map(([pk, answer]) => [pk, ...answer]));
    for (const box of document.querySelectorAll("[name=criteria]")) box.defaultChecked = box.checked;
    const place = cards().findIndex((card) => Number(card.dataset.ask) === after);
    if (place >= 0) activate(cards()[place + 1] ?? cards()[place]);
  }

  // Gives a reason to refuse it, or else what to save if the item now has all its answers.
  function answer(button) {
    const card = button.closest("[data-ask]");
    activate(card, { scroll: false });
    if (button.dataset.answer === "PASS" && ticks(card).length) return { refused: "A criterion is ticked as failed. Untick it to pass this." };
    press(card, button.dataset.answer);
    const [all, place] = [cards(), cards().indexOf(card)];
    const open = [...all.slice(place), ...all].find((other) => !choiceOf(other));
    activate(open);
    const stay = Object.keys(given()).length > 0 && place < all.length - 1;
    return open ? {} : { step: { answers: answers(), after: Number(card.dataset.ask), ...(stay && { stay }) } };
  }

  document.addEventListener("keydown", (event) => {
    const move = { ",": -1, Backspace: -1, ".": 1 }[event.key];
    if (!move || event.ctrlKey || event.metaKey || event.altKey || typing(event.target) || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    activate(cards()[cards().indexOf(active()) + move]);
  });
  document.addEventListener("focusin", (event) => activate(event.target.closest?.("[data-ask]"), { scroll: false }));

  return { answers, fill, arrive, answer };
})();
