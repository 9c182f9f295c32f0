// What was written beside an item that has no answer yet, or whose answer was refused. It is kept in this browser, under
// the assignment's token, which no other account is given.
"use strict";

const drafts = (() => {
  const MAX_DRAFTS = 50;
  const keyOf = (what) => `${what}:${document.getElementById("work").dataset.who}`;
  const kept = (what) => JSON.parse(localStorage.getItem(keyOf(what)));
  // A token's suffix changes with each answer.
  const assignmentOf = (token) => token.split("-")[0];

  function keep(what, value) {
    try {
      if (value) localStorage.setItem(keyOf(what), JSON.stringify(value));
      else localStorage.removeItem(keyOf(what));
    } catch {
      // With this browser's storage full, it is still on screen.
    }
  }

  const find = (token) => kept("drafts")?.find((draft) => draft.assignment === assignmentOf(token));

  function put(token, draft) {
    if (!draft && !find(token)) return;
    const assignment = assignmentOf(token);
    const others = (kept("drafts") ?? []).filter((other) => other.assignment !== assignment);
    keep("drafts", draft ? [{ assignment, ...draft }, ...others].slice(0, MAX_DRAFTS) : others);
  }

  function move(from, to) {
    const { assignment, ...draft } = find(from) ?? {};
    if (!assignment) return;
    put(from, null);
    put(to, draft);
  }

  function bothNotes(stored, unsent) {
    if (stored.includes(unsent.trim())) return stored;
    return unsent.includes(stored) ? unsent : `${stored}\n${unsent}`;
  }

  function bothMarks(stored, unsent = []) {
    const place = (mark) => [mark.field, mark.start, mark.end, mark.step, mark.type].join();
    return [...stored, ...unsent.filter((mark) => !stored.some((other) => place(other) === place(mark)))];
  }

  // A stored label stands, and gains the draft's note and correction. It gains the marks too if they were made without sight of it.
  function besideLabel(label, revision, draft) {
    const note = bothNotes(label.note, draft.note ?? "");
    const written = { ...label, note, correction: draft.correction || label.correction };
    if (draft.revision === revision) return written;
    const marksOf = (dimension) => draft.answers?.find(([pk]) => pk === dimension)?.[3];
    const answers = label.answers.map(([pk, choice, failed, marked]) => [pk, choice, failed, bothMarks(marked, marksOf(pk))]);
    return { ...written, marks: bothMarks(label.marks, draft.marks), answers };
  }

  return { find, put, move, besideLabel, assignmentOf, keep, kept };
})();
