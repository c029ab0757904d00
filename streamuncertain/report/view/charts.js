// Charts over time. All show the same period, and only those on the screen are drawn.

const MARGIN = { l: 54, r: 8, t: 4, b: 22 };
const TONES = ["estimate", "second", "zone", "warning"];
const LEAST_DRAG_PX = 8;

const charts = new Map();
const onScreen = new IntersectionObserver(
  (entries) => {
    for (const chart of charts.values()) {
      const entry = entries.findLast((each) => each.target === chart.node);
      if (entry) chart.isVisible = entry.isIntersecting;
      if (entry?.isIntersecting && chart.isOutdated) chart.draw();
    }
  },
  { rootMargin: "200px" },
);

/** One or more series on one axis. Plotly only paints it: mouse, finger and keys are handled here. */
class Chart {
  /** Each is {key, limits, circle}. */
  lines = [];
  /** If set, the chart also shows when this rule fired. */
  rule = null;
  isVisible = false;
  isOutdated = true;

  constructor(id) {
    this.title = element("h3");
    this.readout = element("span", "readout");
    this.plot = having(element("div"), { "aria-hidden": true });
    this.cursor = element("div", "cursor");
    this.brush = having(element("div", "brush"), { hidden: true });
    this.frame = element("div", "frame", this.plot, this.cursor, this.brush);
    having(this.frame, { tabindex: 0, role: "slider", "aria-valuenow": 100 });
    const heading = element("div", "heading", this.title, this.readout);
    this.node = keyed(id, element("div", "chart", heading, this.frame));
    this.listen();
    onScreen.observe(this.node);
  }

  get width() {
    return this.plot.clientWidth - MARGIN.l - MARGIN.r;
  }

  get series() {
    return this.lines.map((line) => focus.series(line.key));
  }

  /** How far across the chart a pointer is, from 0 to 1. */
  shareAt(event) {
    const left = this.frame.getBoundingClientRect().left + MARGIN.l;
    return Math.min(1, Math.max(0, (event.clientX - left) / this.width));
  }

  timeAt(share) {
    const [from, to] = focus.period;
    return from + share * (to - from);
  }

  /** A tap or a click reads an instant. A finger then slides it, where a mouse drags to zoom. */
  listen() {
    const { frame, brush } = this;
    let start = null;
    const dragged = (event) => {
      const ends = [start, this.shareAt(event)].sort((a, b) => a - b);
      return start !== null && (ends[1] - ends[0]) * this.width > LEAST_DRAG_PX && ends;
    };
    frame.onpointerdown = (event) => {
      start = this.shareAt(event);
      frame.setPointerCapture(event.pointerId);
    };
    frame.onpointermove = (event) => {
      const [ends, time] = [dragged(event), this.timeAt(this.shareAt(event))];
      if (event.pointerType !== "mouse") return void (ends && focus.pin(time));
      focus.hover(time);
      brush.hidden = !ends;
      if (!ends) return;
      brush.style.left = `${MARGIN.l + ends[0] * this.width}px`;
      brush.style.width = `${(ends[1] - ends[0]) * this.width}px`;
    };
    frame.onpointerup = (event) => {
      const ends = event.pointerType === "mouse" && dragged(event);
      if (ends) focus.show(this.timeAt(ends[0]), this.timeAt(ends[1]));
      else if (start !== null) focus.pin(this.timeAt(this.shareAt(event)));
    };
    frame.onlostpointercapture = () => ([start, brush.hidden] = [null, true]);
    frame.onpointerleave = () => focus.hover(null);
    frame.onkeydown = (event) => {
      const [from, to] = focus.period;
      const step = (to - from) / (event.shiftKey ? 10 : 100);
      const action = {
        ArrowLeft: () => focus.pin(focus.instant - step),
        ArrowRight: () => focus.pin(focus.instant + step),
        Home: () => focus.pin(from),
        End: () => focus.pin(to),
        "+": () => focus.zoom(1 / 3),
        "-": () => focus.zoom(3),
      }[event.key];
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    };
  }

  async draw() {
    const isShort = this.series.some((each) => isNamed(each) && labelOrder(each).length < 4);
    this.frame.classList.toggle("short", isShort);
    fill(this.title, [chartTitle(this.series)]);
    having(this.frame, { "aria-label": `${this.title.textContent}, over time` });
    this.isOutdated = !this.isVisible;
    this.point();
    if (this.isOutdated) return;
    await loadPlotly();
    if (this.node.isConnected) this.paint();
  }

  paint() {
    const { series, rule, width } = this;
    const period = focus.period;
    const pixel = (period[1] - period[0]) / width;
    const isRule = this.lines[0].key === rule?.name;
    const traces = [
      ...series.flatMap((each, place) => seriesTraces(each, period, pixel, TONES[place % 4])),
      limitTrace(this.lines, period),
    ];
    const axis = { gridcolor: colour("grid"), zeroline: false, ticklabelstandoff: 4 };
    drawPlot(this.plot, [...(rule ? spanTraces(rule, period, pixel, isRule) : []), ...traces], {
      margin: MARGIN,
      xaxis: { ...axis, type: "linear", range: [...period], ...timeTicks(period, width) },
      yaxis: { ...axis, type: "linear", ...valueAxis(series[0], traces, isRule && rule) },
      yaxis2: { overlaying: "y", range: [0, 1], visible: false },
    });
  }

  point() {
    if (!this.isVisible) return;
    const [from, to] = focus.period;
    const share = (focus.instant - from) / (to - from);
    this.cursor.hidden = focus.cursor === null;
    this.cursor.style.left = `${MARGIN.l + share * this.width}px`;
    const readings = this.series.map((series) => {
      const { row, stands } = focus.reading(series);
      if (row < 0) return isKept(series) ? "no data" : "not kept";
      const text = readingText(series, row);
      return stands ? text : `last known ${text}, at ${clockText(series.time[row])}`;
    });
    fill(this.readout, [readings.join(" · ")]);
    having(this.frame, {
      "aria-valuenow": Math.round(100 * share),
      "aria-valuetext": `${this.readout.textContent}, at ${timeText(focus.instant)}`,
    });
  }
}

/** Of a very large fleet, some devices are plotted only from their first alert, or not at all. */
const isKept = (series) =>
  !series.slot ||
  !focus.device ||
  focus.run.devices.get(focus.device)?.plottedSince <= focus.instant;

function chartTitle(allSeries) {
  const [first] = allSeries;
  const names = capitalised(allSeries.map((series) => series.title).join(", and "));
  if (first.form === "category" && !isNamed(first)) return `${names}: how sure the likeliest is`;
  return first.unit ? `${names} (${first.unit})` : names;
}
