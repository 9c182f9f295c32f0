// The labelling page. A key acts at once on the item on screen, and joins the outbox. The page moves on when the person is
// not in the middle of anything: at once if it holds the next item, and otherwise when all of that is stored.
//
// The next item comes only in the reply to a stored step, so the page is never more than one item ahead of what is stored.
"use strict";

const $ = (id) => document.getElementById(id);
const work = $("work");
// With several dimensions or a checklist, asks.js holds the answers.
const several = "cards" in work.dataset;
const inReview = !work.dataset.progress;
const boxes = () => (several ? [] : [...work.querySelectorAll("[name=criteria]")]);
const ticked = () => boxes().filter((box) => box.checked).map((box) => box.value);
const rubrics = () => $("rubric").firstElementChild.dataset;
const same = (first, second) => JSON.stringify(first) === JSON.stringify(second);
// The longest that systems allow by default between the clicks of a double click.
const DOUBLE_CLICK = 500;
// Nobody reacts to a new item sooner, so a key within this time was meant for the one before.
const REACTION = 250;
// Each saved note is a row in the item's history, so typing must pause first.
const PAUSE = 3000;
const NOT_SAVED = "✕ Not saved";
const SAVED = { label: "✓ Saved", flag: "✓ Saved", skip: "✓ Skipped", revise: "✓ Note saved" };

// The item on screen. Its `state` is open, passed or labelled, and `recorded` is what is stored or in the outbox.
// `leaving` is the action that will take it away, and `coming` the reply that holds what follows it.
// `ahead` is the item that is reserved to follow it, and `ready` is that item once an answer has named it to the server.
// It is `returning` once a refused item has been asked for in its place.
// One that was shown before the answer to the last was stored has, as `early`, that one's reading and what was shown.
let item = null;
let outcome = "";
let refusal = "";
// The items that are to come back, each with the `step` that asks for it and its `refusal`.
let comingBack = [];
let typedAhead = [];
let unread = null;
let touched = false;
let deselecting = false;
let clicked = null;
let closing = false;
const isWriting = (element) => element === $("note") || correction.isBox(element);
const turning = () => ["back", "next", "show", "reveal"].includes(item.leaving);

function tell(text, tone = "", link = null) {
  const notice = $("trouble");
  notice.hidden = !text;
  notice.className = `notice ${tone}`;
  notice.textContent = text;
  if (link) notice.append(" ", Object.assign(document.createElement("a"), link));
}

function statusNow() {
  if (outbox.waiting().some(outbox.saves)) return outbox.failing() ? NOT_SAVED : "Saving…";
  return outcome === NOT_SAVED || same(written(), item.recorded) ? outcome : "";
}

function showStatus() {
  const text = statusNow();
  $("saving").textContent = text;
  $("saving").classList.toggle("bad", text === NOT_SAVED);
}

function showChoice(choice = item.choice) {
  for (const control of document.querySelectorAll("[data-choice]")) control.classList.toggle("chosen", control.dataset.choice === choice);
}

function showState() {
  showChoice();
  if (!inReview) return;
  const labelled = item.state === "labelled";
  for (const control of document.querySelectorAll("[data-with-label]")) control.hidden = !labelled;
  for (const control of document.querySelectorAll("[data-without-label]")) control.hidden = labelled;
}

function written() {
  const answers = several ? asks.answers() : [];
  return { note: $("note")?.value ?? "", choice: item.choice, criteria: ticked(), marks: [...marks.own("")], answers, ...correction.written() };
}

// What a label can hold of it: a PASS fails on no criterion, and each mark belongs to a dimension.
function storable() {
  if (several) return { ...written(), marks: [], answers: asks.storable() };
  return { ...written(), criteria: item.choice === "PASS" ? [] : ticked() };
}

function fill({ note = $("note").value, criteria = [], answers = [], marks: marked = [], correction: corrected }) {
  $("note").value = note;
  correction.fill(corrected);
  for (const box of boxes()) box.checked = criteria.includes(box.value);
  if (several) asks.fill(answers);
  showMarks(marked, answers);
}

const showMarks = (marked, answers) => marks.show({ "": marked, ...Object.fromEntries(answers.map(([pk, , , own = []]) => [pk, own])) });

function arrive({ ahead, early }) {
  const { token, state, chosen = "", revision = 0, marks: marked = "[]" } = $("item").dataset;
  const reading = String(Math.random());
  item = { token, state, choice: several ? "" : chosen, revision: Number(revision), reading, early, shownAt: performance.now() };
  holdAhead(ahead);
  const answers = several ? asks.given() : [];
  if (several) asks.fill(answers);
  showMarks(several ? [] : JSON.parse(marked), answers);
  correction.arrive();
  item.recorded = written();
  steps.arrive();
  showPlain(document.documentElement.classList.contains("plain"));
  for (const control of document.querySelectorAll("[data-needs-item]")) control.hidden = !token;
  $("stayed").hidden = true;
  if (token) resumeUnsent() || restoreDraft();
  showState();
  showStatus();
  keepBothInView();
  if (token && Number(rubrics().version) > drafts.kept("rubric")) $("rubric").showModal();
}

// Its pictures are fetched and decoded now. The browser keeps them for as long as `pictures` does.
function holdAhead(ahead) {
  item.ahead = ahead;
  if (!ahead?.html.includes("<img")) return;
  const parsed = Object.assign(document.createElement("template"), { innerHTML: ahead.html }).content;
  ahead.pictures = [...parsed.querySelectorAll("img")].map((image) => Object.assign(new Image(), { src: image.getAttribute("src") }));
  // One that fails is asked for again, and reported, when its item is shown.
  for (const picture of ahead.pictures) picture.decode().catch(() => {});
}

// After a reload the server may not have all that was done on this item. Gives whether any of it is still in the outbox.
function resumeUnsent() {
  const unsent = outbox.waiting().filter((step) => drafts.assignmentOf(step.token) === drafts.assignmentOf(item.token));
  const last = unsent.at(-1);
  if (!last) return false;
  const answer = unsent.findLast((step) => step.action !== "revise");
  const content = unsent.findLast((step) => "choice" in step);
  if (content) Object.assign(item, { state: "labelled", choice: content.choice });
  else if (item.state === "open") item.state = "passed";
  Object.assign(item, { reading: last.reading, revision: last.revision, leaving: answer && !answer.stay ? answer.action : null });
  fill(content ?? { ...item.recorded, note: last.note });
  item.recorded = written();
  return true;
}

function restoreDraft() {
  const draft = drafts.find(item.token);
  if (!draft) return;
  fill(item.state === "labelled" ? drafts.besideLabel(item.recorded, item.revision, draft) : draft);
  if (same(written(), item.recorded)) drafts.put(item.token, null);
  else if (several && item.state !== "labelled" && asks.complete() && !refusal) {
    tell("These answers are not saved yet. Give one of them again to save them all.", "gold");
  }
}

// Beside a long answer the shorter one stays in view, once it has been scrolled to its end.
function keepBothInView() {
  const answers = [...work.querySelectorAll(".answer[data-paired]")];
  const room = innerHeight - document.querySelector(".dock").offsetHeight - 16;
  answers[0]?.parentElement.classList.toggle("lengthy", answers.some((answer) => answer.offsetHeight > room));
  for (const answer of answers) answer.style.top = `${Math.min(16, room - answer.offsetHeight)}px`;
}

function queue(step, options) {
  const { token, revision, reading } = item;
  outbox.add({ url: work.dataset.step, layout: work.dataset.layout, rubric: rubrics().stamp, token, revision, reading, ...step }, options);
}

// Whatever is written beside an answer is saved. Beside an item that has none, it is a draft.
function record() {
  if (!item.token) return;
  if (item.state === "labelled") {
    const now = storable();
    if (!same(now, item.recorded)) queue({ action: "revise", ...(item.recorded = now) }, { wait: PAUSE });
    drafts.put(item.token, null);
    return showStatus();
  }
  const { note, ...rest } = written();
  if (item.state === "passed" && note !== item.recorded.note) {
    item.recorded = { ...item.recorded, note };
    queue({ action: "revise", note }, { wait: PAUSE });
  }
  const draft = { ...rest, revision: item.revision, ...(item.state === "open" && { note }) };
  drafts.put(item.token, same(written(), item.recorded) ? null : draft);
  showStatus();
}

function answerWith(action, content, { stay = false } = {}) {
  const seconds = ((performance.now() - item.shownAt) / 1000).toFixed(2);
  Object.assign(item, { leaving: stay ? null : action, coming: null, ready: stay ? null : item.ahead, returning: false });
  if (action === "label") comingBack = comingBack.filter(({ step }) => step.token !== item.token);
  queue({ action, ...content, seconds, ...(stay && { stay }), ...(item.ready && { ready: item.ready.token }) });
  drafts.put(item.token, null);
  refusal = "";
  if (!outbox.failing()) tell("");
  $("stayed").hidden = true;
  showState();
  showStatus();
}

function label({ stay = false } = {}) {
  const now = storable();
  if (item.leaving === "label" && same(now, item.recorded)) return;
  if (several) showMarks([], now.answers);
  Object.assign(item, { state: "labelled", recorded: now });
  answerWith("label", now, { stay: stay || inReview });
  moveOn();
}

function pass(action, note) {
  if (item.state === "labelled") record();
  else Object.assign(item, { state: "passed", recorded: written() });
  answerWith(action, { note });
  // A correction is stored with a label alone, so it waits in a draft for the item to come back.
  if (item.state === "passed" && item.recorded.correction) {
    item.recorded.correction = "";
    record();
  }
  moveOn();
}

// Asks for another item, after saving what is written beside this one.
function turn(action) {
  if (outbox.failing()) return explain();
  record();
  Object.assign(item, { leaving: action, coming: null, ready: null });
  refusal = "";
  if (!outbox.waiting().length) outcome = "";
  queue({ action });
}

// The item that was about to leave is the one that the person wants to see again.
function stay() {
  if (!item.leaving) return;
  item.leaving = null;
  $("stayed").hidden = false;
}

function moveOn() {
  if (!item.leaving || closing) return;
  // With the item gone, the rest of a note would be taken for keys, and a click would fall on the next.
  if (isWriting(document.activeElement) || $("flag").open || $("mark-types")?.open || clicked) return;
  if (outbox.failing() && outbox.waiting().length) return;
  if (outbox.waiting().length) {
    outbox.flush();
    if (item.ready && !item.coming && !comingBack.length) show({ ...item.ready, early: { after: item.reading, shown: item.ready } });
    return;
  }
  if (comingBack.length && !item.returning && item.leaving !== "back") return bringBack(comingBack.shift());
  if (!item.coming) return turn("next");
  // The same item may come under a new token, as it does with a new rubric. What was written beside it goes along.
  if (item.coming.renamed) drafts.move(...item.coming.renamed);
  if (item.coming.renamed && refusal) refusal = "Not saved. What is asked about this item had just changed, so answer it again.";
  if (item.coming.go) return go(item.coming.go);
  show(item.coming);
}

// It is asked for once all else is sent, since a refusal or an answer that came after it would undo it.
function bringBack(refused) {
  Object.assign(item, { leaving: "show", coming: null, returning: true });
  outcome = NOT_SAVED;
  refusal = refused.refusal;
  queue(refused.step);
  showStatus();
}

function show({ html, rubric, ahead, early, notice = "" }) {
  if (rubric) $("rubric").innerHTML = rubric;
  tell(refusal || notice, refusal ? "bad" : "blue");
  item.leaving = null;
  document.activeElement.blur();
  work.innerHTML = html;
  if (refusal) $("all-saved")?.remove();
  scrollTo(0, 0);
  arrive({ ahead, early });
  if (item.state === "open") holdKeys();
  for (const key of typedAhead.splice(0)) pressAgain(key);
}

// The server has stored the answer before this item, which was shown early, and says what really comes next.
function confirmEarly(answer) {
  const sameRubric = !answer.rubric || answer.rubric.includes(`data-stamp="${rubrics().stamp}"`);
  if (answer.as_ready || (answer.html === item.early.shown.html && sameRubric)) return holdAhead(answer.ahead);
  // Whatever they have done on it meanwhile has a reply of its own.
  if (item.leaving || item.state !== "open") return;
  const isSameItem = answer.renamed || answer.html?.includes(`data-token="${item.token}"`);
  const notice = isSameItem ? "" : "That item had just left your queue, so the page moved on.";
  Object.assign(item, { leaving: "next", coming: { ...answer, notice } });
}

function go(url) {
  closing = true;
  location.assign(url);
}

function holdKeys() {
  clearTimeout(unread);
  const shown = $("item");
  item.unreadUntil = performance.now() + REACTION;
  shown.dataset.unread = "";
  unread = setTimeout(() => delete shown.dataset.unread, REACTION);
}

// Whether an answer would fall on an item that the person has not had time to see. It then tells them so.
function tooSoon() {
  // The clock decides, since a busy browser handles keys before timers that are overdue.
  const justShown = performance.now() < item.unreadUntil;
  if (justShown) holdKeys();
  if (!justShown && !turning() && !closing) return false;
  if (!refusal) tell("That came before the item could be read, so it was not taken as an answer.", "blue");
  return true;
}

function pressAgain(press) {
  const target = document.activeElement;
  if (!typing(target) || (press.key.length > 1 && press.key !== "Backspace")) {
    return target.dispatchEvent(new KeyboardEvent("keydown", { ...press, bubbles: true, cancelable: true }));
  }
  target.value = press.key === "Backspace" ? target.value.slice(0, -1) : target.value + press.key;
  target.dispatchEvent(new Event("input", { bubbles: true }));
}

// Gives what to add to a notice about why the page stays.
function stopTurning() {
  Object.assign(item, { leaving: null, returning: false });
  return typedAhead.splice(0).length ? " The keys that you pressed meanwhile did nothing." : "";
}

let trouble = { cause: "" };

function explain(more = "") {
  const { cause, link } = trouble;
  const kept = outbox.failing() ? `Not saved yet. ${cause} Your work is kept here and will be sent again.` : cause;
  tell(`${refusal} ${kept}${more}`.trim(), "bad", link);
}

outbox.serve({
  name: `${work.dataset.step} ${inReview ? "review" : "label"}`,

  stored(step, answer, again) {
    if (outbox.saves(step) && !refusal) outcome = step.action === "revise" && outcome && item.leaving === "label" ? SAVED.label : SAVED[step.action];
    if (outcome === SAVED.revise && step.correction) outcome = SAVED.label;
    if (trouble.cause) tell(refusal, "bad");
    trouble = { cause: "" };
    const movesOn = answer.html || answer.as_ready;
    if (step.reading === item.reading) {
      item.revision = answer.revision ?? item.revision;
      if (answer.html || answer.go) item.coming = answer;
      if (answer.as_ready) item.coming = item.ready && { ...item.ready, ahead: answer.ahead };
      if (answer.go) item.leaving ??= step.action;
    } else if (step.reading === item.early?.after) {
      if (movesOn || answer.go) confirmEarly(answer);
    } else if (movesOn) {
      // A step from before a reload has moved the queue on, so what was to come may have been answered.
      Object.assign(item, { coming: null, ahead: null, ready: null });
    }
    moveOn();
    showStatus();
    const wayOut = document.activeElement === $("note") ? "Press Enter to leave the note" : "Press Esc to leave the correction";
    if (item.leaving && isWriting(document.activeElement)) tell(refusal || `${wayOut} and go on.`, refusal ? "bad" : "blue");
    // The reply that counted a label may be the one that was lost.
    const mayBeMiscounted = again || ["flag", "show"].includes(step.action);
    const mayHaveEnded = answer.ahead === null;
    if (!inReview && movesOn) progress.advance(answer.counted, mayBeMiscounted || mayHaveEnded);
  },

  // The item comes back as it is stored, with whatever was written in the refused steps.
  refused(refusedSteps, reason, status) {
    const last = refusedSteps.findLast(outbox.saves);
    const anotherIsDue = item.leaving === "show" && !item.returning;
    if (!last) return anotherIsDue ? moveOn() : tell(reason + stopTurning(), "blue");
    const { note, criteria, marks: marked, answers, correction: corrected } = refusedSteps.findLast((step) => "choice" in step) ?? last;
    if (status !== 404) drafts.put(last.token, { note, criteria, marks: marked, answers, correction: corrected, revision: last.revision });
    if (comingBack.some(({ step }) => step.token === last.token)) return moveOn();
    // An item that is no more, or was shown early and never became theirs, cannot come back.
    const isGone = status === 404 || status === 410;
    if (anotherIsDue && isGone) {
      comingBack[0].refusal += " Your answer to the item after it was not saved either, since that one has left your queue.";
    } else if (anotherIsDue) {
      comingBack.push({ step: { action: "show", token: last.token }, refusal: `Not saved. ${reason}` });
    } else {
      outcome = NOT_SAVED;
      refusal = `Not saved. ${reason}${stopTurning()}`;
      item.ready = null;
      showStatus();
      if (status === 404) return tell(refusal, "bad", { href: location.pathname, textContent: "Go on" });
      tell(refusal, "bad");
      comingBack.unshift({ step: isGone ? { action: "next" } : { action: "show", token: last.token }, refusal });
      Object.assign(item, { leaving: "show", coming: null });
    }
    moveOn();
  },

  failed(reply, turnDropped) {
    if (reply?.type === "opaqueredirect" || reply?.status === 403) {
      trouble = { cause: "You are signed out.", link: { href: work.dataset.signIn, target: "_blank", textContent: "Sign in again in a new tab" } };
    } else {
      trouble = { cause: reply ? "The server could not do it." : "The server cannot be reached." };
    }
    explain(turnDropped ? stopTurning() : "");
    showStatus();
  },

  signedOut() {
    closing = true;
    work.hidden = true;
    location.replace(`${work.dataset.signIn}?next=${encodeURIComponent(location.pathname)}`);
  },
});

// A FAIL asks once for its criteria, and a PASS has none. Gives whether the choice must wait for that.
function awaitsCriteria(criteria, choice) {
  if (!criteria) return false;
  const anyTicked = Boolean(criteria.querySelector(":checked"));
  if (choice === "PASS" && anyTicked) {
    tell("A criterion is ticked as failed. Untick it to pass this answer.", "gold");
  } else if (choice === "FAIL" && !anyTicked && !criteria.classList.contains("asking")) {
    criteria.classList.add("asking");
    criteria.scrollIntoView({ block: several ? "nearest" : "center" });
    tell("Tick what it fails on, then choose FAIL again.", "gold");
  } else {
    criteria.classList.remove("asking");
    return false;
  }
  stay();
  outcome = "";
  showStatus();
  return true;
}

function choose(choice) {
  if (awaitsCriteria(work.querySelector(".criteria"), choice)) return showChoice();
  item.choice = choice;
  label();
}

function answerOne(button) {
  const card = button.closest("[data-ask]");
  asks.choose(button);
  if (awaitsCriteria(card.querySelector(".criteria"), button.dataset.answer)) return;
  if (!outbox.failing()) tell("");
  // Someone who has gone back may change each answer in turn, and the last takes them on.
  const more = item.state === "labelled" && !item.leaving && !asks.isLast(button);
  asks.answer(button, { onward: more });
  if (asks.complete()) label({ stay: more });
  else record();
}

function act(action) {
  if (action === "back" && !turning()) return item.leaving ? stay() : turn(action);
  if (action === "skip" && tooSoon()) return;
  if (item.leaving) return;
  if (action !== "skip") return turn(action);
  if (item.state === "open") pass(action, $("note").value);
  else turn("next");
}

// A click on an answer's text may be the first of two that select a word, so it waits to see.
function chooseSoon(choice) {
  showChoice(choice);
  clicked = setTimeout(() => {
    clicked = null;
    if (!tooSoon()) choose(choice);
    moveOn();
  }, DOUBLE_CLICK);
}

function forgetClick() {
  if (!clicked) return;
  clearTimeout(clicked);
  clicked = null;
  showChoice();
  setTimeout(moveOn);
}

document.addEventListener("keydown", (event) => {
  forgetClick();
  // Keys that follow Back are meant for the item that is on its way, which the person knows.
  const isKey = /^(.|Enter|Escape|Backspace|ArrowLeft|ArrowRight)$/u.test(event.key) && !(event.ctrlKey || event.metaKey || event.altKey);
  if (item.leaving !== "back" || !isKey || typing(event.target)) return;
  event.preventDefault();
  event.stopPropagation();
  if (!event.repeat) typedAhead.push({ key: event.key, code: event.code, shiftKey: event.shiftKey });
}, true);

document.addEventListener("pointerdown", (event) => {
  // Safari reports every click as a mouse's, so the pointer is asked instead.
  touched = event.pointerType === "touch";
  deselecting = !getSelection().isCollapsed;
  forgetClick();
});

document.addEventListener("click", (event) => {
  const control = event.target.closest("[data-choice], [data-action], [data-answer]");
  if (!control || event.target.closest("a")) return;
  const { action, choice } = control.dataset;
  // The second click of a double click would fall on an item that nobody has read.
  if (event.detail > 1 && performance.now() - item.shownAt < 600) return;
  if (action) return act(action);
  if (!control.matches(".answer")) return tooSoon() || ("answer" in control.dataset ? answerOne(control) : choose(choice));
  const selecting = deselecting || event.detail > 1 || !getSelection().isCollapsed;
  // A finger lands on an answer to stop it scrolling, a table is clicked to be scrolled, and a step to be opened or marked.
  const reading = selecting || touched || marks.marking() || event.target.closest("table, button, .attachment, .step-map, .steps, .split");
  if (!reading && !tooSoon()) chooseSoon(choice);
});

work.addEventListener("input", () => {
  record();
  moveOn();
});
work.addEventListener("focusout", (event) => {
  if (!isWriting(event.target)) return;
  outbox.flush();
  // A click that took the focus must land first.
  setTimeout(moveOn, document.querySelector(":active") ? DOUBLE_CLICK : 0);
});
document.addEventListener("marking", (event) => (event.detail || !outbox.failing()) && tell(event.detail, "gold"));
$("rubric").addEventListener("close", () => {
  if (Number(rubrics().version) <= drafts.kept("rubric")) return;
  drafts.keep("rubric", Number(rubrics().version));
  item.shownAt = performance.now();
});
document.querySelector("[data-opens=flag]").addEventListener("click", () => ($("flag-note").value = $("note").value.replace(/\s*\n\s*/g, " ")));
$("flag").addEventListener("submit", () => pass("flag", $("flag-note").value));
$("flag").addEventListener("close", moveOn);
work.addEventListener("close", moveOn, true);
new ResizeObserver(keepBothInView).observe(work);
addEventListener("beforeunload", (event) => !closing && !outbox.safeToLeave() && event.preventDefault());
addEventListener("pageshow", (event) => event.persisted && location.reload());

// With steps unsent, the item that the server takes to be next may have been answered already.
arrive({ ahead: outbox.waiting().length ? null : JSON.parse($("ahead")?.textContent ?? "null") });
