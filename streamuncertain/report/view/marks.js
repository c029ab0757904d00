// What a chart is made of: lines, bands, spans and axes.

const TICK_STEPS_S = [0.01, 0.05, 0.2, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].concat(
  [1, 2, 3, 6, 12, 24, 48, 168, 336, 720, 2160, 8760, 87600].map((hours) => hours * 3600),
);
const MOST_LABELS = 6;

const isNamed = (series) =>
  series.form === "category" && Object.keys(series.labels).length <= MOST_LABELS;
const labelOrder = (series) => Object.keys(series.labels).map(Number).reverse();

/** Of the rows that share a pixel, only the first, last, lowest and highest leave a mark. */
function perPixel(rows, time, column, pixel) {
  const kept = [];
  for (let first = 0, end = 0; first < rows.length; first = end) {
    let [lowest, highest] = [rows[first], rows[first]];
    for (end = first + 1; time[rows[end]] - time[rows[first]] < pixel; end++) {
      if (column[rows[end]] < column[lowest] || Number.isNaN(column[lowest])) lowest = rows[end];
      if (column[rows[end]] > column[highest] || Number.isNaN(column[highest])) highest = rows[end];
    }
    kept.push(
      ...new Set([
        rows[first],
        Math.min(lowest, highest),
        Math.max(lowest, highest),
        rows[end - 1],
      ]),
    );
  }
  return kept;
}

function seriesTraces(series, period, pixel, tone) {
  const stretches = stretchesIn(series, period);
  // A stretch too short to see is drawn a pixel wide.
  const lineOf = (column) => (rows) => {
    const points = perPixel(rows, series.time, column, pixel).map((row) => [
      series.time[row],
      column[row],
    ]);
    const [first, last] = [points[0], points.at(-1)];
    return last[0] - first[0] < pixel ? [...points, [first[0] + pixel, last[1]]] : points;
  };
  // A probability stands until the next record: a slope would show a door opening for an hour.
  const shape = series.form === "number" ? "linear" : "hv";
  const line = { color: colour(tone), width: 1.5, shape };
  if (isNamed(series)) {
    const order = labelOrder(series);
    const heights = series.index.map((index) => order.indexOf(index));
    return [strokes(stretches.map(lineOf(heights)), { line: { ...line, width: 2 } })];
  }
  // Where thinning leaves few records, dots keep the line between them from passing for data.
  const isSparse = series.thinned && stretches.flat().length * 8 * pixel < period[1] - period[0];
  const dots = isSparse
    ? { mode: "lines+markers", marker: { size: 5 }, line: { ...line, width: 1, dash: "1px,3px" } }
    : {};
  const estimate = strokes(stretches.map(lineOf(series.value)), {
    line,
    name: series.name,
    ...dots,
  });
  if (series.form !== "number") return [estimate];
  const ring = (rows) => [...lineOf(series.low)(rows), ...lineOf(series.high)(rows).reverse()];
  const banded = stretches.map((rows) => rows.filter((row) => !Number.isNaN(series.low[row])));
  return [
    areas(banded.filter((rows) => rows.length).map(ring), colour(tone, 0.2), { name: "band" }),
    strokes(stretches.map(lineOf(series.reported)), {
      line: { color: colour("reported"), width: 1 },
      name: "reported",
    }),
    estimate,
  ];
}

/** Spans as boxes of at least two pixels, so that no event is too short to see. */
function spanTraces(rule, [from, to], pixel, withPlain) {
  const boxes = (spans, bottom, top, alert = rule.name) => {
    const merged = [];
    for (const span of spans.filter((each) => each.alert === alert)) {
      if (span.to < from || span.from > to || (rule.manyDevices && span.device !== focus.device))
        continue;
      const left = Math.min(Math.max(span.from, from), to - 2 * pixel);
      const right = Math.max(Math.min(span.to, to), left + 2 * pixel);
      const last = merged.at(-1);
      if (last && left >= last[0] && left <= last[1]) last[1] = Math.max(last[1], right);
      else merged.push([left, right]);
    }
    return merged.map(([left, right]) => [
      [left, bottom],
      [left, top],
      [right, top],
      [right, bottom],
    ]);
  };
  const { spans, plainSpans } = focus.run;
  const floor = withPlain && focus.run.plainFired ? 0.12 : 0;
  const over = (name) => ({ yaxis: "y2", name });
  return [
    areas(boxes(spans, floor, 1, `${rule.name}.unknown`), colour("faint", 0.16), over("unknown")),
    areas(boxes(spans, floor, 1), colour(rule.severity, 0.16), over("firing")),
    areas(boxes(spans, 0.97, 1), colour(rule.severity), over("fired")),
    areas(withPlain ? boxes(plainSpans, 0.01, 0.08) : [], colour("ink", 0.75), over("plain")),
  ];
}

/** A circle's radius is a limit that changes with each mark. */
function limitTrace(lines, [from, to]) {
  const level = (limit, since, until) => [
    [Math.max(from, since), limit],
    [Math.min(to, until), limit],
  ];
  const levels = lines.flatMap(({ limits = [], circle }) => [
    ...limits.map((limit) => level(limit, from, to)),
    ...(focus.run.circles.get(circle) ?? []).map(([since, , , radius], at, all) =>
      level(radius, since ?? from, all[at + 1]?.[0] ?? to),
    ),
  ]);
  const line = { color: colour("ink", 0.7), width: 1, dash: "3px,4px" };
  return strokes(
    levels.filter(([start, end]) => start[0] < end[0]),
    { line, name: "limit" },
  );
}

/** With a `rule`, it is the axis of that rule's probability. */
function valueAxis(series, traces, rule) {
  if (isNamed(series)) {
    const order = labelOrder(series);
    const ticktext = order.map((index) =>
      literal(series.labels[index].replace(/^(.{6}).{2,}$/su, "$1…")),
    );
    return {
      range: [-0.5, order.length - 0.5],
      tickvals: order.map((_, place) => place),
      ticktext,
    };
  }
  if (series.form !== "number") {
    const marks = rule ? [rule.raise, rule.clear] : [0.5];
    const tickvals = [
      ...marks,
      ...[0, 1].filter((end) => marks.every((mark) => Math.abs(mark - end) > 0.1)),
    ];
    return {
      range: [rule && focus.run.plainFired ? -0.18 : -0.06, 1.1],
      tickvals,
      ticktext: tickvals.map(percentText),
    };
  }
  // One wild band would flatten everything else, so bands stretch the axis only so far.
  const heights = (isBand) =>
    traces.filter((trace) => (trace.name === "band") === isBand).map((trace) => trace.y);
  const [least, most] = extentOf(...heights(false));
  const banded = heights(true)
    .flat()
    .filter(Number.isFinite)
    .sort((a, b) => a - b);
  const usual = [0.05, 0.95].map((share) => banded[Math.floor(share * banded.length)]);
  const reach = [
    Math.max(banded[0], least - (most - least) / 2),
    Math.min(banded.at(-1), most + (most - least) / 2),
  ];
  const [low, high] = extentOf([least, most], usual, reach);
  const margin = 0.08 * (high - low) || 1;
  return low <= high
    ? { range: [low - margin, high + margin], nticks: 5 }
    : { range: [0, 1], tickvals: [] };
}

function timeTicks([from, to], width) {
  const step = TICK_STEPS_S.find((each) => ((to - from) / each) * 75 <= width) ?? to - from;
  const { offset } = clock.at(from);
  const tickvals = [];
  for (let time = Math.ceil((from + offset) / step) * step - offset; time <= to; time += step)
    tickvals.push(time);
  const label = (time) => {
    if (clock.origin !== null) return clockText(time, step < 1 ? 22 : 19);
    if (step >= DAY_S || (step >= 60 && clockText(time) === "00:00:00"))
      return dayText(time, step >= 30 * DAY_S ? "numeric" : undefined);
    return clockText(time, step < 1 ? 22 : step < 60 ? 19 : 16);
  };
  return { tickvals, ticktext: tickvals.map(label) };
}
