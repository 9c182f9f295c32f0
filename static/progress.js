// The labelling page's count of what is done and left.
"use strict";

const progress = (() => {
  const $ = (id) => document.getElementById(id);
  const work = $("work");
  let counts = JSON.parse(work.dataset.progress);
  let stale = false;
  let outlook = { more: Infinity, askIn: 0 };

  function show() {
    const total = counts.done + counts.left;
    const minutes = Math.ceil((counts.left * counts.pace) / 60);
    const left = minutes < 90 ? `${minutes} min` : `${Math.round(minutes / 60).toLocaleString("en")} h`;
    const ahead = counts.has_picks ? " put first" : " in the sample";
    const text = `${counts.done.toLocaleString("en")} of ${total.toLocaleString("en")}${counts.sample ? ahead : ""}`;
    $("count").textContent = minutes ? `${text} · about ${left} left` : text;
    Object.assign($("progress"), { max: total || 1, value: counts.done });
  }

  // The next look takes statistics, so it too is asked for away from the save: when it may have come, and now and then.
  async function showOutlook() {
    const before = outlook.more;
    outlook.askIn = 20;
    const fresh = await fetch($("outlook").dataset.url).then((reply) => reply.json()).catch(() => null);
    if (!fresh) return;
    // In a team, one person's labels may bring the look no nearer.
    const soonest = fresh.more === before ? 5 : 1;
    const savedMeanwhile = 20 - outlook.askIn;
    outlook = { more: fresh.more, askIn: Math.min(Math.max(fresh.more || 20, soonest), 20) - savedMeanwhile };
    Object.assign($("outlook"), { textContent: fresh.text, title: fresh.title, hidden: !fresh.text });
  }

  // Counting what is left reads the whole queue, so it is asked for now and then, away from the save.
  async function advance(counted, unsure) {
    if (counted) counts = { ...counts, done: counts.done + 1, left: Math.max(counts.left - 1, 0) };
    show();
    if (counted && --outlook.askIn <= 0) showOutlook();
    stale ||= unsure || counts.left < 1 || (counted && (counts.done === 3 || counts.done % 20 === 0));
    if (!stale) return;
    const done = counts.done;
    const fresh = await fetch(work.dataset.progressUrl).then((reply) => reply.json()).catch(() => null);
    // It may or may not hold a label that was on its way meanwhile, so the next save asks again.
    if (!fresh || outbox.waiting().some(outbox.saves)) return;
    if (counts.done !== done) return advance(false, true);
    stale = false;
    // The next look is not spoken of while a sample waits.
    if (fresh.sample !== counts.sample) showOutlook();
    counts = fresh;
    show();
  }

  show();
  showOutlook();
  return { advance };
})();
