// The lists of what happened: our events, and the alarms that plain thresholds would have raised.

const LEAD_UP_S = 120;

const eventList = { isPlain: false, pages: new Paged(), selected: "" };

function showEvents() {
  const { run, picked } = focus;
  const narrowed = (all) =>
    picked ? all.filter(({ device }) => focus.concerns(device)) : [...all];
  const [events, alarms] = [narrowed(run.events), narrowed(run.plainSpans)];
  if (run.live) events.reverse();
  const tab = (isPlain, text) =>
    having(
      button("tab", () => openEvents(isPlain), text),
      { "aria-pressed": `${isPlain === eventList.isPlain}` },
    );
  fill(byId("event-tabs"), [
    tab(false, counted(picked ? events.length : run.eventCount, "event")),
    run.plain &&
      tab(true, counted(picked ? alarms.length : sum(run.plainFired.values()), "plain alarm")),
  ]);
  fill(byId("events-title"), [picked ? `Events of ${picked}` : "Events"]);
  const [items, rowOf] = eventList.isPlain ? [alarms, plainAlarmRow] : [events, eventRow];
  fill(byId("events"), eventList.pages.rows(items, rowOf, showEvents));
}

function openEvents(isPlain) {
  eventList.isPlain = isPlain;
  showEvents();
  byId("events").scrollTop = 0;
}

function eventRow(event) {
  const tone = event.state === "resolved" ? "good" : event.severity;
  return rowFor(event, event.id, badge(tone, event.state), withoutName(event));
}

function plainAlarmRow(alarm) {
  const mark = alarm.isSpared ? badge("good", "spared") : badge("muted", "ours fired too");
  return rowFor({ ...alarm, time: alarm.from }, `plain${alarm.id}`, mark, plainAlarmText(alarm));
}

/** What the raw reading said, beside what we made of it. */
function plainAlarmText({ alert, device, from, to, isSpared }) {
  const { run } = focus;
  const rule = run.rules.find(({ name }) => name === alert);
  const at = (key) => {
    const series = seriesOf(run, key, device);
    return { series, row: series ? rowAt(series, from) : -1 };
  };
  const readings = rule.measures.flatMap(({ key }) => {
    const { series, row } = at(key);
    if (!Number.isFinite(series.reported?.[row])) return [];
    const raw = withUnit(`${+series.reported[row].toPrecision(3)}`, series.unit);
    const estimate = readingText(series, row);
    return [`${capitalised(series.title)} read ${raw}; allowing for error, it was ${estimate}.`];
  });
  const { series, row } = at(alert);
  const chance = row >= 0 && series.value[row];
  const short = chance < rule.raise ? `, short of ${percentText(rule.raise)}` : "";
  return [
    ...readings,
    row >= 0 && `The probability was ${chanceText(chance)}${isSpared ? short : ""}.`,
    to < Infinity ? `It would have lasted ${durationText(to - from)}.` : "It would not have ended.",
  ]
    .filter(Boolean)
    .join(" ");
}

function rowFor(event, key, mark, text) {
  const ruleName = event.alert.replace(/\.unknown$/, "");
  const visit = async () => {
    const hold = focus.run.rules.find(({ name }) => name === ruleName)?.hold ?? 0;
    eventList.selected = key;
    await focus.visit(event.device, event.time, event.time, Math.max(LEAD_UP_S, 2 * hold));
    bringIntoSight(ruleCards.get(ruleName));
  };
  const time = element("time", "", momentText(event.time));
  const heading = element(
    "span",
    "heading",
    mark,
    element("b", "", event.alert),
    whoseText(event),
    time,
  );
  const row = keyed(key, button("event", visit, heading, element("span", "words", text)));
  return having(row, { "aria-current": key === eventList.selected && focus.pinned === event.time });
}

/** On a phone the map comes just before the first rule, and the two are best seen together. */
function bringIntoSight(card) {
  const isNarrow = getComputedStyle(byId("side")).display === "contents";
  const isMapFirst = isNarrow && !byId("map-card").hidden && !card?.previousSibling;
  const target = isMapFirst ? byId("map-card") : (card ?? byId("rules").firstChild);
  target?.scrollIntoView({ block: isNarrow ? "start" : "nearest" });
}
