// The run in a few sentences: what fired, when, and whether it still is.

const MOST_TOLD = 3;

function showStory() {
  const { run } = focus;
  const notices = run.events.filter(({ state }) => state === "notice").length;
  const count = sum(run.fired.values()) - notices;
  const stories = alertStories(run);
  const untold = stories.length - MOST_TOLD;
  const text = [
    ...stories.slice(0, MOST_TOLD).map(({ text }) => text),
    untold > 0 && `${counted(untold, "other kind")} of alert fired too.`,
    !count &&
      `The rules were checked on ${counted(sum(Object.values(run.sources).map((each) => each.records)), "record")}.`,
  ];
  const tone = gravest(stories.filter(({ isFiring }) => isFiring)) ?? (count ? "muted" : "good");
  const title = count ? `${counted(count, "alert")} fired` : "No alert fired";
  fill(byId("status"), [
    run.trouble &&
      banner("critical", "The log broke off", `${run.trouble} This shows only what came before.`),
    banner(
      tone,
      title,
      element("span", "", text.filter(Boolean).join(" "), " ", ...plainStory(run)),
    ),
  ]);
}

/** One sentence for each alert: those that still fire first, then rules, and then the gravest. */
function alertStories(run) {
  const rules = new Set(run.rules.map(({ name }) => name));
  const stories = [...groupsOf(run.spans, (span) => span.alert)].map(([alert, spans]) => {
    // With named places, one device may have several spans at once.
    const unended = spans.filter((span) => span.to === Infinity);
    const firing = new Set(unended.map(({ device }) => device)).size;
    const [count, told] = [run.fired.get(alert) ?? 0, run.live ? spans.at(-1) : spans[0]];
    const devices = new Set(spans.map(({ device }) => device)).size;
    const isOnePlace = spans.every(({ zone }) => zone === told.zone);
    const subject = whoseText(isOnePlace ? told : { device: told.device });
    const whose = devices > 1 ? ` for ${devices} devices` : subject && ` for ${subject}`;
    const when = Number.isFinite(told.from) ? whenText(told.from, run.now ?? told.from) : "earlier";
    const often =
      count > 1 ? ` ${timesText(count)}${whose}, ${run.live ? "last" : "first"}` : whose;
    const ending = endingText(spans, firing, devices);
    const [severity, rank] = [told.severity, 2 * Math.sign(firing) + rules.has(alert)];
    return {
      text: `${alert} fired${often} ${when}, ${ending}.`,
      isFiring: firing > 0,
      severity,
      rank,
    };
  });
  const gravity = ({ severity }) => GRAVITY.indexOf(severity);
  return stories.sort((a, b) => b.rank - a.rank || gravity(b) - gravity(a));
}

function endingText(spans, firing, devices) {
  if (firing) return `and was still firing${devices > 1 ? ` for ${firing}` : ""} at the end`;
  const lasted = spans[0].to - spans[0].from;
  const isTimed = spans.length === 1 && lasted > 0 && lasted < Infinity;
  return isTimed ? `and resolved after ${durationText(lasted)}` : "and has resolved";
}

function plainStory(run) {
  const count = sum(run.plainFired.values());
  const { length: estimated } = run.plain.onEstimates;
  if (estimated === run.rules.length) return [];
  const opening = `Plain thresholds${estimated ? "" : " on the raw readings"} would have raised `;
  if (!count) return [opening, "no alarm."];
  const spared = run.plainSpans.filter(({ isSpared }) => isSpared).length;
  const look = () => {
    openEvents(true);
    byId("events-card").scrollIntoView({ block: "nearest" });
  };
  const isCounted = spared && run.plainSpans.length === count;
  return [
    opening,
    button("link", look, counted(count, "alarm")),
    isCounted ? `, ${countText(spared)} of them while the rule stayed quiet.` : ".",
  ];
}
