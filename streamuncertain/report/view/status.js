// The top of the live page: what is firing, what is pending, and whatever stops the watch.

const SETTLE_MS = 700;
const MOST_PENDING_LISTED = 10;

function showStatus() {
  const { open, live: state, title } = focus.run;
  const unlisted = state.openCount - open.length;
  const unlistedPending = state.pending.length - MOST_PENDING_LISTED;
  const unlistedWaiting = state.waiting.length - MOST_PENDING_LISTED;
  const isCalm = !open.length && !state.pending.length && !state.problems.length;
  const armed = focus.run.rules.length - state.disarmed.length;
  // Whatever comes and goes is below the buttons, which must stay where they are.
  fill(byId("status"), [
    open.length > 1 && keyed("all", allFiringBanner(open)),
    ...open.map(firingBanner),
    unlisted > 0 &&
      banner(
        "warning",
        `${countText(unlisted)} more firing`,
        "Acknowledge these to list the rest.",
      ),
    state.problems.length > 0 &&
      banner(
        "warning problems",
        "Not fully watching",
        element(
          "span",
          "",
          ...state.problems.map((each) => element("p", "", `${each}.`.replace(/\.\.$/, "."))),
        ),
      ),
    ...state.pending.slice(0, MOST_PENDING_LISTED).map(pendingBanner),
    unlistedPending > 0 && banner("warning", `${countText(unlistedPending)} more pending`),
    isCalm && live.isLost && banner("muted", "Unknown", "Nothing was firing when last heard."),
    isCalm && !live.isLost && (armed > 0 || !state.disarmed.length) && calmBanner(armed),
    ...state.waiting.slice(0, MOST_PENDING_LISTED).map(waitingBanner),
    unlistedWaiting > 0 &&
      banner("muted", `${countText(unlistedWaiting)} more outside their hours`),
    state.disarmed.length > 0 &&
      banner("muted", "Disarmed", `Not watching ${state.disarmed.join(", ")}.`),
  ]);
  steadyButtons();
  const tone = gravest(open);
  const worst = open.findLast(({ severity }) => severity === tone);
  const trouble = state.problems.length && "Not fully watching";
  // An alert for information, such as a visit, may fire all day, and must not hide trouble.
  const firing = worst && !(trouble && tone === "info") && `(${state.openCount}) ${worst.alert}`;
  const headline = firing || trouble;
  if (!live.isLost) document.title = headline ? `${headline} · ${title}` : title;
  fill(byId("announcement"), [firing ? `Firing: ${firing}` : headline || "Nothing is firing"]);
  Object.assign(byId("firing"), { hidden: !open.length, className: `${tone ?? ""} primary` });
  fill(byId("firing"), [`${countText(state.openCount)} firing`]);
  byId("mark").hidden = !focus.run.circles.size || !state.receivers.length;
  byId("mark").disabled = live.isLost;
}

function calmBanner(armed) {
  const earlier = alertStories(focus.run).slice(0, MOST_TOLD);
  const text = `Watching ${counted(armed, "rule")}; every source is receiving.`;
  return banner("good", "Nothing is firing", [text, ...earlier.map((each) => each.text)].join(" "));
}

function allFiringBanner(open) {
  const action = acknowledgeButton(open, `Acknowledge these ${open.length}`);
  return banner(gravest(open), `${counted(open.length, "alert")} are firing`, "", action);
}

function firingBanner(alert) {
  const { now } = focus.run;
  const then = `Fired ${whenText(alert.time, now)}: ${withoutName(alert)}`;
  const text = element("span", "", presentLine(alert), element("p", alert.now ? "note" : "", then));
  const action = acknowledgeButton([alert], "Acknowledge");
  return keyed(alert.key, banner(`${alert.severity} open`, alertLink(alert), text, action));
}

function pendingBanner(alert) {
  const hold = focus.run.rules.find(({ name }) => name === alert.alert).hold;
  const needed = alert.held < hold ? `, and fires at ${durationText(hold)}` : "";
  const held = `Pending: it has held for ${durationText(Math.round(alert.held))}${needed}.`;
  const text = element("span", "", element("p", "", held), presentLine(alert));
  return banner("warning pending", alertLink(alert), text);
}

/** A condition that holds outside its rule's hours is no cause for amber. */
function waitingBanner(alert) {
  const when = whenText(alert.opens, focus.run.now);
  const opens = `It holds, but cannot fire until its hours begin ${when}.`;
  const text = element("span", "", element("p", "", opens), presentLine(alert));
  return banner("muted waiting", alertLink(alert), text);
}

/** What the rule measures now, or else when it last did. */
function presentLine({ now }) {
  if (!now) return "";
  const [text, time] = now;
  const isPresent = !live.isLost && focus.run.now - time < 5;
  return element(
    "p",
    "present",
    `${isPresent ? "Now" : capitalised(whenText(time, focus.run.now))}: ${text}`,
  );
}

function alertLink(alert) {
  const look = async () => {
    if (focus.run.devices.has(alert.device)) await focus.pick(alert.device);
    focus.follow(FOLLOWED_S);
    bringIntoSight(ruleCards.get(alert.alert));
  };
  return button("link", look, [alert.alert, whoseText(alert)].filter(Boolean).join(" · "));
}

/** It names each alert that it is for, so it can silence none that the page has not shown. */
function acknowledgeButton(alerts, text) {
  const waiting = alerts.filter(({ acknowledged }) => !acknowledged);
  const act = async ({ currentTarget }) => {
    if (currentTarget.getAttribute("aria-disabled")) return;
    for (const { alert, device, zone } of waiting)
      await live.send("acknowledge", { alert, device, zone: zone || null });
  };
  const isDone = !waiting.length;
  return having(
    button(`acknowledge ${isDone ? "" : "primary"}`, act, isDone ? "Acknowledged" : text),
    {
      "data-for": alerts.map(({ key }) => key).join(),
      "aria-disabled": isDone || live.isLost,
    },
  );
}

/** A button that has just appeared, moved or changed its meaning takes no tap meant for another. */
function steadyButtons() {
  for (const node of byId("status").querySelectorAll(".acknowledge")) {
    const [top, meaning] = [node.getBoundingClientRect().top + scrollY, node.dataset.for];
    if (meaning !== node.last?.meaning || Math.abs(top - node.last.top) > node.offsetHeight) {
      node.last = { top, meaning, settledAt: Date.now() + SETTLE_MS };
      setTimeout(showStatus, SETTLE_MS + 10);
    }
    if (Date.now() < node.last.settledAt) having(node, { "aria-disabled": true });
  }
}

function confirmMark() {
  const dialog = byId("confirm");
  fillChoices(byId("mark-zone"), [...focus.run.circles.keys()]);
  fillChoices(byId("mark-source"), focus.run.live.receivers);
  dialog.returnValue = "";
  dialog.onclose = () => {
    if (dialog.returnValue === "mark")
      live.send("mark", { zone: byId("mark-zone").value, source: byId("mark-source").value });
  };
  dialog.showModal();
}

byId("firing").onclick = () => scrollTo(0, 0);
byId("mark").onclick = confirmMark;

/** Panels' scripts come next, and each adds its function of (content, run) here: see panels.py. */
const panels = {};

function showPanels() {
  for (const [name, content] of Object.entries(focus.run.panels ?? {}))
    if (content !== null) panels[name](content, focus.run);
}
