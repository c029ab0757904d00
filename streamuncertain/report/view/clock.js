// Times as people read them: in a named zone, or as time elapsed in a log that has no date.

const FIRST_DATE_S = Date.UTC(1980, 0, 1) / 1000;

const clock = {
  /** The zones on offer. The first is in use. */
  zones: ["UTC"],
  /** When an undated log began; null for any other. */
  origin: null,
  known: new Map(),

  set(run) {
    const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
    this.zones = [...new Set([run.timeZone, run.live && own, "UTC", own].filter(Boolean))];
    const [first] = extentOf(...[...run.series.values()].map((series) => series.time));
    this.origin = !run.live && first < FIRST_DATE_S ? first : null;
  },

  turn() {
    this.zones.push(this.zones.shift());
  },

  /** The zone's short name and its lead over UTC, which change only on a quarter of an hour. */
  at(time) {
    if (this.origin !== null) return { name: "elapsed", offset: -this.origin };
    const [timeZone, quarter] = [this.zones[0], 900 * Math.floor(time / 900)];
    const key = `${timeZone} ${quarter}`;
    if (timeZone === "UTC") return { name: "UTC", offset: 0 };
    if (!this.known.has(key)) {
      const date = new Date(quarter * 1000);
      const there = date.toLocaleString("sv-SE", { timeZone }).replace(" ", "T");
      const named = date.toLocaleTimeString(undefined, { timeZone, timeZoneName: "short" });
      const offset = Date.parse(`${there}Z`) / 1000 - quarter;
      this.known.set(key, { name: named.split(" ").at(-1), offset });
    }
    return this.known.get(key);
  },
};

const shownDate = (time) => new Date(Math.round((time + clock.at(time).offset) * 1000));

/** "02:41:07"; elapsed hours go on past 24. `end` cuts it at the minute (16) or hundredth (22). */
function clockText(time, end = 19) {
  const text = shownDate(time).toISOString();
  const hours = Math.floor(Math.max(0, shownDate(time)) / 3600e3);
  return clock.origin === null ? text.slice(11, end) : hours + text.slice(13, end);
}

function dayText(time, year) {
  const style = { day: "numeric", month: "short", year, timeZone: "UTC" };
  return clock.origin === null ? shownDate(time).toLocaleDateString("en-GB", style) : "";
}

const timeText = (time) => `${clockText(time)} ${clock.at(time).name}`;
const momentText = (time) => `${dayText(time)} ${timeText(time)}`.trim();

/** "at 02:41:07 UTC", with the day too unless it is that of `today`. */
function whenText(time, today) {
  return `${dayText(time) === dayText(today) ? "" : `on ${dayText(time)} `}at ${timeText(time)}`;
}

function periodText(from, to) {
  const isOneDay = dayText(from, "numeric") === dayText(to, "numeric");
  const end = isOneDay ? timeText(to) : momentText(to);
  return `${dayText(from, "numeric")} ${clockText(from)} to ${end}`.trim();
}

function durationText(span) {
  if (span < 120) return `${+span.toFixed(span < 10 ? 1 : 0)} s`;
  if (span < 7200) return `${Math.round(span / 60)} min`;
  return span < 172800 ? `${+(span / 3600).toFixed(1)} h` : `${+(span / 86400).toFixed(1)} days`;
}
