// What the whole page is looking at: one device, one period and one instant.

const FOLLOWED_S = 600;
const SHORTEST_S = 0.1;
const DAY_S = 86400;

const focus = {
  run: null,
  /** The device that a person chose. With none, the map shows all, and the charts the worst. */
  picked: "",
  device: "",
  whole: [0, 1],
  /** A period chosen by hand; or else `followed`, the length of one that ends now. */
  chosen: null,
  followed: Infinity,
  /** The instant that was tapped or stepped to, and the one under the mouse. */
  pinned: null,
  hovered: null,
  onChange: () => {},
  onCursor: () => {},
  onPick: () => {},

  load(run) {
    this.run = run;
    if (!run.devices.has(this.picked)) this.picked = "";
    // A live run brings the series of one device only.
    this.device = run.device ?? this.wanted;
    const times = [...run.series.keys()].map((key) => this.series(key).time);
    let [from, to] = extentOf(...times, run.live ? [run.now] : []);
    // A receiver's clock may be far from the computer's, which times a restart.
    const isNear = (time) => !(from <= to) || (time > from - DAY_S && time < to + DAY_S);
    const events = run.events.filter((event) => this.concerns(event.device));
    [from, to] = extentOf([from, to], events.map((event) => event.time).filter(isNear));
    if (!(from <= to)) from = to = run.now ?? Date.now() / 1000;
    this.whole = [Math.min(from, to - (run.live ? 60 : 1)), to];
  },

  get wanted() {
    return this.picked || (this.run?.devices.keys().next().value ?? "");
  },

  series(key) {
    return seriesOf(this.run, key, this.device);
  },

  concerns(device) {
    return device === this.device || !this.run.devices.has(device);
  },

  get period() {
    const [from, to] = this.whole;
    return this.chosen ?? [Math.max(from, to - this.followed), to];
  },

  get cursor() {
    return this.hovered ?? this.pinned;
  },

  /** What every readout is of. */
  get instant() {
    return this.cursor ?? this.period[1];
  },

  get isFollowing() {
    return Boolean(this.run.live) && !this.chosen;
  },

  get isPresent() {
    return this.isFollowing && this.cursor === null;
  },

  reading(series) {
    const [from, to] = this.period;
    if (!this.isPresent) return readingAt(series, this.instant, (to - from) / 200);
    // A reading stands for the present only until a few more were due.
    const row = series.time.length - 1;
    const step = joined(series, row) ? series.time[row] - series.time[row - 1] : 1;
    return { row, stands: to - series.time[row] < 3 + 2 * step };
  },

  show(from, to, pinned = this.pinned) {
    const [first, last] = this.whole;
    const span = Math.min(Math.max(to - from, SHORTEST_S), last - first);
    const start = Math.max(first, Math.min(from, last - span));
    if (!(pinned >= start && pinned <= start + span)) pinned = null;
    const isLatest = start + span >= last && (this.run.live ? pinned === null : start === first);
    const followed = start === first ? Infinity : span;
    this.change({
      pinned,
      ...(isLatest ? { chosen: null, followed } : { chosen: [start, start + span] }),
    });
  },

  follow(span) {
    this.change({ chosen: null, followed: span, pinned: null });
  },

  zoom(factor) {
    const [from, to] = this.period;
    if (this.isFollowing) return this.follow(Math.max(10, (to - from) * factor));
    const centre = this.pinned ?? (from + to) / 2;
    this.show(centre - (centre - from) * factor, centre + (to - centre) * factor);
  },

  /** The instant moves with the period, so the readouts are always of what is in sight. */
  shift(share) {
    const [[from, to], [first, last]] = [this.period, this.whole];
    const step = Math.max(first - from, Math.min(share * (to - from), last - to));
    const reachesNow = this.run.live && to + step >= last;
    const pinned = this.pinned === null || reachesNow ? null : this.pinned + step;
    this.show(from + step, to + step, pinned);
  },

  /** Looks at a span of one device's, with `margin` seconds either side. */
  async visit(device, from, to, margin) {
    if (this.run.devices.has(device)) await this.pick(device);
    const [first, last] = this.whole;
    const chosen = [Math.max(first, from - margin), Math.min(last, to + margin)];
    if (chosen[0] < chosen[1]) this.change({ chosen, pinned: from });
  },

  async pick(device) {
    this.picked = device;
    await this.onPick();
    this.change({});
  },

  /** Live, this stops the charts at that moment, and the page says that it shows the past. */
  pin(time) {
    const [from, to] = this.period;
    const pinned = Math.max(from, Math.min(time, to));
    if (this.isFollowing) return this.change({ chosen: [from, to], pinned });
    this.pinned = pinned;
    this.hover(null);
  },

  hover(time) {
    this.hovered = time;
    this.onCursor();
  },

  change(changes) {
    Object.assign(this, { hovered: null }, changes);
    this.load(this.run);
    this.onChange();
  },
};
