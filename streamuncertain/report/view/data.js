// Unpacks a run, and answers questions about its series and events.

/** What lies between a row and the one before it, as in thinning.py. */
const [GAP, DIRECT, THINNED] = [0, 1, 2];

function bytesOf(base64) {
  const letters = atob(base64);
  const bytes = new Uint8Array(letters.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = letters.charCodeAt(place);
  return bytes;
}

function unpackColumns(_, value) {
  if (typeof value?.f8 === "string") return new Float64Array(bytesOf(value.f8).buffer);
  if (typeof value?.f4 === "string") return new Float32Array(bytesOf(value.f4).buffer);
  return value;
}

const parse = (text) => JSON.parse(text, unpackColumns);

async function unzip(base64) {
  const stream = new Blob([bytesOf(base64)]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).text();
}

/** Libraries travel packed, or they would be most of the file. */
async function loadLibrary(id) {
  document.head.append(element("script", "", await unzip(byId(id).textContent)));
}

function eventOf([time, alert, state, severity, device, zone, message]) {
  const key = JSON.stringify([alert, device, zone]);
  return { time, alert, state, severity, device, zone, message, key, id: `${key}${state}${time}` };
}

/** Adds what is worked out once: events as objects, the spans of alerts, and the devices. */
function prepare(content) {
  const { live, plain } = content;
  const events = content.events.map(eventOf);
  const open = live?.open.map((each) => ({ ...each, ...eventOf(each.event) })) ?? [];
  const run = {
    ...content,
    events,
    open,
    series: new Map(Object.entries(content.series)),
    circles: new Map(Object.entries(content.circles)),
    fired: new Map(Object.entries(content.fired)),
    spans: spansOf([...events, ...open], keptSince(content), live && open),
    plainFired: plain && new Map(Object.entries(plain.fired)),
    plainSpans: plain ? spansOf(plain.events.map(eventOf), keptSince(plain)) : [],
    sliced: new Map(),
  };
  const ours = groupsOf(run.spans, (span) => span.key);
  for (const span of run.plainSpans)
    span.isSpared = !ours.get(span.key)?.some(({ from, to }) => from <= span.to && to > span.from);
  return { ...run, devices: devicesOf(run) };
}

/** The time before which events were dropped. */
const keptSince = ({ events, eventCount }) =>
  eventCount > events.length ? events[0][0] : -Infinity;

/**
 * Each time that an alert fired, `from` and `to`. One whose beginning is not among the events runs
 * from `since`. Live, only those still `open` go on, since a crash may have lost an ending.
 */
function spansOf(events, since, open) {
  const [spans, unended] = [[], new Map()];
  for (const event of events.filter((each) => each.state !== "notice")) {
    if (!unended.has(event.key)) {
      const from = event.state === "firing" ? event.time : since;
      unended.set(event.key, { ...event, from, to: Infinity });
      spans.push(unended.get(event.key));
    }
    if (event.state === "resolved") {
      unended.get(event.key).to = event.time;
      unended.delete(event.key);
    }
  }
  for (const { key } of open || []) unended.delete(key);
  if (open) for (const span of unended.values()) span.to = span.from;
  return spans;
}

/** By name, worst first: firing, silent or unsure, pending, and then by how often they fired. */
function devicesOf({ fleet, spans, rules, live }) {
  const [forgotten, ruleNames] = [new Set(fleet.forgotten), new Set(rules.map(({ name }) => name))];
  const spansByDevice = groupsOf(spans, (span) => span.device);
  const pendingByDevice = groupsOf(live?.pending ?? [], (each) => each.device);
  const rankOf = ({ alert, severity }) =>
    ruleNames.has(alert) ? { critical: 5, warning: 4, info: 3 }[severity] : 2;
  const isOutage = ({ alert, device, to }) => to === Infinity && alert === `${device}.stale`;
  const outages = new Map(spans.filter(isOutage).map((span) => [span.device, span]));
  const devices = fleet.names.map((name, place) => {
    const [own, pending] = [spansByDevice.get(name) ?? [], pendingByDevice.get(name) ?? []];
    const firing = own.filter((span) => span.to === Infinity);
    // One event tells of the silence of a whole source, and stands for each of its devices.
    const outage = outages.get(fleet.sources[fleet.source[place]]);
    if (outage && !firing.some(({ alert }) => alert === outage.alert)) firing.push(outage);
    firing.sort((a, b) => rankOf(b) - rankOf(a));
    const rank = firing.length ? rankOf(firing[0]) : Math.sign(pending.length);
    const columns = ["heard", "lat", "lon", "plottedSince"].map((key) => [key, fleet[key][place]]);
    const facts = { name, slot: place + 1, firing, pending, rank, fired: own.length };
    return { ...facts, ...Object.fromEntries(columns) };
  });
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  devices.sort((a, b) => b.rank - a.rank || b.fired - a.fired || byName(a.name, b.name));
  return new Map(devices.filter(({ name }) => !forgotten.has(name)).map((d) => [d.name, d]));
}

function groupsOf(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return groups;
}

/** One device's part of a series, which may have no rows. Rows come device by device. */
function seriesOf(run, key, device) {
  const series = run.series.get(key);
  if (!series?.slot) return series;
  const slot = run.devices.get(device)?.slot;
  if (!run.sliced.has(`${slot} ${key}`)) {
    const [first, end] = [series.slot.indexOf(slot), series.slot.lastIndexOf(slot) + 1];
    const cut = (each) =>
      ArrayBuffer.isView(each) ? each.subarray(Math.max(first, 0), end) : each;
    const entries = Object.entries(series).map(([name, each]) => [name, cut(each)]);
    run.sliced.set(`${slot} ${key}`, Object.fromEntries(entries));
  }
  return run.sliced.get(`${slot} ${key}`);
}

const joined = (series, row) => series.link[row] > GAP;

/** The rows in a period, and one beyond each end, as lists with no gap inside any. */
function stretchesIn(series, [from, to]) {
  const { time } = series;
  const stretches = [];
  let last = -2;
  for (let row = 0; row < time.length; row++) {
    const earliest = joined(series, row) ? time[row - 1] : time[row];
    const latest = joined(series, row + 1) ? time[row + 1] : time[row];
    if (latest < from || earliest > to) continue;
    if (last !== row - 1 || !joined(series, row)) stretches.push([]);
    stretches.at(-1).push((last = row));
  }
  return stretches;
}

/**
 * The row to read for a time: one within `slack` of it, or else the last before it, or -1. It
 * `stands` unless a gap or thinning lies between the two.
 */
function readingAt(series, time, slack) {
  const { length } = series.time;
  const nearest = indexOfLeast(length, (row) => Math.abs(series.time[row] - time));
  if (Math.abs(series.time[nearest] - time) <= slack) return { row: nearest, stands: true };
  const row = indexOfLeast(length, (each) => (series.time[each] > time ? NaN : -series.time[each]));
  return { row, stands: row >= 0 && series.link[row + 1] === DIRECT };
}

/** The row at just that time, or -1 if thinning has dropped it. */
function rowAt(series, time) {
  const { row, stands } = readingAt(series, time, 0.02);
  return stands || series.link[row + 1] !== THINNED ? row : -1;
}

function indexOfLeast(count, cost) {
  let [best, least] = [-1, Infinity];
  for (let index = 0; index < count; index++) {
    const each = cost(index);
    if (each < least) [best, least] = [index, each];
  }
  return best;
}

/** The least and greatest of some lists of numbers, NaN and null apart. */
function extentOf(...lists) {
  let [least, most] = [Infinity, -Infinity];
  for (const list of lists) {
    for (const value of list) {
      if (!Number.isFinite(value)) continue;
      if (value < least) least = value;
      if (value > most) most = value;
    }
  }
  return [least, most];
}
