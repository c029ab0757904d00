// The page's map: one device's track in the period, or where each of a fleet was last heard.

const MOST_MARKERS = 300;
const MOST_DEVICE_LABELS = 12;
const NEAR_PX = 30;

const map = {
  leaflet: null,
  /** Each gives more layers to draw. */
  overlays: [],
  /** The layers now drawn, by group. */
  groups: new Map(),
  zones: [],
  track: null,
  rows: [],
  /** Once moved by hand, it stays until the period changes. */
  isMoved: false,
  isFitted: false,
  isFitting: false,

  get isOverview() {
    return focus.run.devices.size > 1 && !focus.picked && Boolean(this.track?.slot);
  },

  show() {
    const { run, period } = focus;
    const keys = run.variables.filter((key) => run.series.get(key).form === "position");
    fillChoices(byId("track"), keys.toReversed(), (key) => key.split(".")[0]);
    const track = (this.track = focus.series(byId("track").value));
    const hasCircles = [...run.circles.values()].some((placings) => placings.length);
    byId("map-card").hidden = !track && !hasCircles;
    if (byId("map-card").hidden) return;
    byId("track").hidden = keys.length < 2 || this.isOverview;
    this.leaflet ??= this.create();
    this.showScenery();
    const isTracking = track && !this.isOverview;
    this.rows = isTracking ? stretchesIn(track, period).flat() : [];
    if (!this.isMoved) this.fit();
    this.draw("track", isTracking ? this.trackLayers() : track ? this.deviceLayers() : []);
    this.draw(
      "overlays",
      this.overlays.flatMap((overlay) => overlay()),
    );
    fill(byId("map-legend"), this.legend());
    this.point();
  },

  create() {
    const leaflet = baseMap(byId("map")).setView([0, 0], 1);
    const centre = element("div", "map-note");
    Object.assign(L.control({ position: "bottomright" }), { onAdd: () => centre }).addTo(leaflet);
    const say = (words, at) => fill(centre, [words + placeText(at.wrap().lat, at.wrap().lng)]);
    leaflet.on("moveend mouseout", () => say("Centre ", leaflet.getCenter()));
    leaflet.on("moveend", () => this.nameZones());
    leaflet.on("dragstart keydown dblclick", () => (this.isMoved = true));
    leaflet.on("zoomstart", () => (this.isMoved ||= !this.isFitting));
    leaflet.on(
      "click",
      (event) => this.timeNear(event) !== null && focus.pin(this.timeNear(event)),
    );
    byId("map").onpointermove = (event) => {
      if (event.pointerType !== "mouse" || event.buttons) return;
      const latlng = leaflet.mouseEventToLatLng(event);
      say("", latlng);
      focus.hover(this.timeNear({ latlng }));
    };
    byId("map").onpointerleave = () => focus.hover(null);
    return leaflet;
  },

  draw(group, layers) {
    this.groups.get(group)?.remove();
    this.groups.set(group, L.layerGroup(layers).addTo(this.leaflet));
  },

  showScenery() {
    const { scenery } = focus.run;
    if (!scenery || (scenery === this.scenery && colour("road") === this.roadColour)) return;
    Object.assign(this, { scenery, zones: linesOf(scenery.zones), roadColour: colour("road") });
    this.draw("scenery", sceneryLayers(this.zones, linesOf(scenery.roads)));
    this.nameZones();
  },

  nameZones() {
    this.draw("names", zoneLabels(this.zones, this.leaflet.getBounds()));
  },

  /** Each circle and anchor where it lay at the page's instant. */
  circles() {
    const { run, instant, isPresent } = focus;
    const marked = [...run.circles].flatMap(([name, placings]) => {
      const placing = placings.findLast(([since]) => isPresent || !(since > instant));
      const [since, lat, lon, radius] = placing ?? [];
      return placing ? [{ name, since, lat, lon, radius }] : [];
    });
    const anchors = run.variables.flatMap((key) => {
      const series = focus.series(key);
      const { row, stands } = series.form === "anchor" ? focus.reading(series) : { row: -1 };
      // With fixes and no anchor, she has weighed; with neither, it lies where it did.
      const hasFix = this.track && focus.reading(this.track).stands;
      if (row < 0 || (!stands && hasFix && series.link[row + 1] !== THINNED)) return [];
      const [lat, lon, radius, r95] = ["lat", "lon", "reach", "r95"].map((c) => series[c][row]);
      return radius > 0 ? [{ name: key.split(".")[0], lat, lon, radius, r95 }] : [];
    });
    return [...marked, ...anchors];
  },

  placeOf(row) {
    return place(this.track.lat[row], this.track.lon[row]);
  },

  /** Frames the track or the fleet, with the zones near it that are not far larger. */
  fit() {
    const { track, leaflet } = this;
    const rows = this.rows.length ? this.rows : [...(track?.time.keys() ?? [])];
    const places = this.isOverview
      ? this.placedDevices().map(({ lat, lon }) => place(lat, lon))
      : rows.map((row) => this.placeOf(row));
    const zones = [
      ...this.circles().map(boundsOf),
      ...this.zones.map(({ points }) => L.latLngBounds(points)),
    ];
    if (!places.length && !zones.length) return;
    const margin = 2 * Math.max(5, medianOf(rows.map((row) => track.r95[row])) || 0);
    const around = (...all) =>
      all.reduce((bounds, each) => bounds.extend(each), L.latLngBounds([]));
    const size = (bounds) => bounds.getSouthWest().distanceTo(bounds.getNorthEast());
    const core = places.length ? L.latLngBounds(places) : zones[0];
    const own = around(core.getSouthWest().toBounds(margin), core.getNorthEast().toBounds(margin));
    const near = zones.filter((zone) => size(around(own, zone)) < Math.max(2 * size(own), 500));
    const bounds = around(own, ...near);
    leaflet.invalidateSize();
    // Live, a map that shifted with every fix would be hard to read.
    const view = leaflet.getBounds();
    if (this.isFitted && view.contains(bounds) && size(view) < 5 * size(bounds)) return;
    this.isFitting = this.isFitted = true;
    leaflet.fitBounds(bounds.pad(0.08), { animate: false });
    this.isFitting = false;
  },

  refit() {
    this.isMoved = this.isFitted = false;
  },

  trackLayers() {
    const { track, rows } = this;
    const { run, period } = focus;
    const rules = new Set(run.rules.map((rule) => rule.name));
    const rowsAt = (spans) =>
      spans
        .filter(({ alert, device }) => rules.has(alert) && focus.concerns(device))
        .filter(({ from }) => from >= period[0] && from <= period[1])
        .slice(-MOST_MARKERS)
        .map(({ from }) => rowAt(track, from))
        .filter((row) => row >= 0);
    const rawAt = (row) =>
      Number.isFinite(track.rawLat[row])
        ? place(track.rawLat[row], track.rawLon[row])
        : this.placeOf(row);
    const hollow = { color: colour("ink"), weight: 2 };
    return [
      ...(rows.length < track.time.length ? trackLayers(track, undefined, "road", 1) : []),
      ...regionLayers(track, rows),
      ...rawFixLayers(track, rows),
      ...trackLayers(track, period),
      ...rowsAt(run.plainSpans).map((row) => dot(rawAt(row), "card", 4, hollow)),
      ...rowsAt(run.spans).map((row) => dot(this.placeOf(row), "critical", 7)),
    ];
  },

  placedDevices() {
    return [...focus.run.devices.values()].filter(({ lat }) => Number.isFinite(lat));
  },

  /** The worst are named, and are drawn last so that nothing hides them. */
  deviceLayers() {
    const devices = this.placedDevices();
    const isNamed = (device, order) =>
      order < MOST_DEVICE_LABELS && (device.rank || devices.length <= MOST_DEVICE_LABELS);
    const layersOf = (device, order) => {
      const [at, tone] = [place(device.lat, device.lon), deviceTone(device)];
      const marker = dot(at, tone, device.rank ? 9 : 6, { interactive: true });
      marker.bindTooltip(() => element("span", "", device.name));
      marker.on("click", () => focus.pick(device.name));
      return [marker, ...(isNamed(device, order) ? [label(at, device.name, "device")] : [])];
    };
    return devices.map(layersOf).reverse().flat();
  },

  legend() {
    const { run } = focus;
    const scenery = [
      (this.zones.length || this.circles().length) && ["zone", "zone"],
      run.scenery?.roads.names.length && ["road", "road"],
    ];
    if (this.isOverview) {
      const tones = new Set([...run.devices.values()].map(deviceTone));
      const used = Object.entries(DEVICE_TONES).filter(([tone]) => tones.has(tone));
      return legend([...used.map(([tone, meaning]) => [meaning, tone, "dot"]), ...scenery]);
    }
    const isThinned = this.rows.some((row) => this.track.link[row] === THINNED);
    return legend([
      ["track", "estimate"],
      isThinned && ["fixes left out: not the way taken", "estimate", "dotted"],
      ["95% region", "estimate", "area"],
      ["raw fix", "reported", "dot"],
      ...scenery,
      ["alert fired", "critical", "dot"],
      run.plainSpans.length && ["plain threshold's alarm", "ink", "hollow"],
    ]);
  },

  /** Shows the page's instant: the fix with its 95% region, its raw fix, and the circles then. */
  point() {
    if (byId("map-card").hidden) return;
    const [{ track }, circles] = [this, this.circles()];
    const { row, stands } = track && !this.isOverview ? focus.reading(track) : { row: -1 };
    const layers = circles.flatMap(circleLayers);
    if (row >= 0) {
      const at = this.placeOf(row);
      const region = ring(at.lat, at.lng, track.r95[row], "ink", {
        dashArray: stands ? null : "4 4",
      });
      const raw = Number.isFinite(track.rawLat[row]) && place(track.rawLat[row], track.rawLon[row]);
      if (raw) layers.push(L.polyline([at, raw], stroke("ink", 1)), dot(raw, "reported", 5));
      layers.push(region, dot(at, stands ? "ink" : "faint", 6));
    }
    this.draw("instant", layers);
    fill(byId("map-readout"), [this.fixText(row, stands)]);
    fill(
      byId("map-circles"),
      circles.length > 3 ? [] : circles.map((each) => element("p", "", circleText(each))),
    );
  },

  fixText(row, stands) {
    const { track } = this;
    if (this.isOverview)
      return `${counted(this.placedDevices().length, "device")}, each where it was last heard`;
    const whose = track?.slot ? `${focus.device} · ` : "";
    if (row < 0)
      return whose + (!track || isKept(track) ? "No fix yet" : "Its track was not kept then");
    const fix = `${placeText(track.lat[row], track.lon[row])} ± ${+track.r95[row].toPrecision(2)} m`;
    const lack = track.link[row + 1] === THINNED ? "Nearest fix kept, " : "No fix since ";
    return `${whose}${stands ? "" : lack}${timeText(track.time[row])} · ${fix}`;
  },

  /** The time of the fix nearest to a place, if that is near. */
  timeNear({ latlng }) {
    const { rows, track } = this;
    const across = Math.cos((latlng.lat * Math.PI) / 180);
    const nearest =
      rows[
        indexOfLeast(rows.length, (at) => {
          const east = ((track.lon[rows[at]] - latlng.lng + 540) % 360) - 180;
          return Math.hypot(track.lat[rows[at]] - latlng.lat, east * across);
        })
      ];
    if (nearest === undefined) return null;
    const [fix, pointer] = [this.placeOf(nearest), latlng].map((at) => this.leaflet.project(at));
    return fix.distanceTo(pointer) < NEAR_PX ? track.time[nearest] : null;
  },
};

function circleText({ name, since, lat, lon, radius, r95 }) {
  const where = `${Math.round(radius)} m around ${placeText(lat, lon)}`;
  if (r95) return `${name}: a reach of ${where} ± ${+r95.toPrecision(2)} m`;
  return `${name}: ${where}${since ? `, since ${timeText(since)}` : ""}`;
}

byId("map-fit").onclick = byId("track").onchange = () => {
  map.refit();
  map.show();
};
