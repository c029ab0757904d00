// Leaflet maps, and what is drawn on them: tracks, circles, anchors, zones and roads.

const MOST_REGIONS = 120;
const MOST_RAW_FIXES = 1200;
const MOST_ZONE_LABELS = 20;
const DEEPEST_ZOOM = 21;

/** Longitudes are kept near the first that was seen, so that a track can cross the date line. */
let firstLongitude;

function place(lat, lon) {
  firstLongitude ??= lon;
  return L.latLng(lat, lon + 360 * Math.round((firstLongitude - lon) / 360));
}

/** A map with north, a scale, and the run's background if it has one. */
function baseMap(node) {
  const leaflet = L.map(node, {
    preferCanvas: true,
    attributionControl: false,
    scrollWheelZoom: false,
    zoomAnimation: false,
    fadeAnimation: false,
    zoomSnap: 0.25,
    maxZoom: DEEPEST_ZOOM,
  });
  // The wheel scrolls the page past the map, until the map has been clicked or tabbed to.
  leaflet.on({
    focus: () => leaflet.scrollWheelZoom.enable(),
    blur: () => leaflet.scrollWheelZoom.disable(),
  });
  having(leaflet.createPane("regions"), { style: "z-index: 350; opacity: 0.1" });
  const corner = (position, content) =>
    Object.assign(L.control({ position }), { onAdd: () => content }).addTo(leaflet);
  L.control.scale().addTo(leaflet);
  corner("topright", having(element("div", "north", "N"), { title: "North is up" }));
  const { background } = focus.run;
  if (background) {
    backgroundLayer(background).addTo(leaflet);
    // An MBTiles file's credit may be HTML, of which only the words are wanted.
    const credit = new DOMParser().parseFromString(background.credit, "text/html").body.textContent;
    corner("bottomright", element("div", "map-note", credit));
  }
  new ResizeObserver(() => leaflet.invalidateSize()).observe(node);
  return leaflet;
}

function backgroundLayer({ url, tiles, zooms }) {
  const layer = L.tileLayer(url ?? "", {
    minZoom: zooms[0] - 2,
    minNativeZoom: zooms[0],
    maxNativeZoom: zooms[1],
    maxZoom: DEEPEST_ZOOM,
  });
  if (tiles) layer.getTileUrl = ({ z, x, y }) => tiles[`${z}/${x}/${y}`] ?? L.Util.emptyImageUrl;
  return layer;
}

const stroke = (tone, weight, more) => ({
  color: colour(tone),
  weight,
  fill: false,
  interactive: false,
  ...more,
});

function dot(at, tone, radius, more) {
  const filled = { fill: true, fillColor: colour(tone), fillOpacity: 1, radius };
  return L.circleMarker(at, stroke("card", radius > 3 ? 1.5 : 0, { ...filled, ...more }));
}

function label(at, text, tone) {
  const icon = L.divIcon({
    html: element("span", tone, text),
    className: "label",
    iconSize: [0, 0],
  });
  return L.marker(at, { icon, interactive: false, keyboard: false });
}

const everyNth = (rows, most) => rows.filter((_, at) => at % Math.ceil(rows.length / most) === 0);

/** Solid between fixes that followed each other, and dotted where thinning has dropped some. */
function trackLayers(track, period = [-Infinity, Infinity], tone = "estimate", weight = 2) {
  const lines = { [DIRECT]: [], [THINNED]: [] };
  const alone = [];
  for (const rows of track ? stretchesIn(track, period) : []) {
    const places = rows.map((row) => place(track.lat[row], track.lon[row]));
    if (rows.length === 1) alone.push(places[0]);
    for (let at = 1; at < rows.length; at++) {
      const link = track.link[rows[at]];
      if (at === 1 || link !== track.link[rows[at - 1]]) lines[link].push([places[at - 1]]);
      lines[link].at(-1).push(places[at]);
    }
  }
  return [
    L.polyline(lines[DIRECT], stroke(tone, weight)),
    L.polyline(lines[THINNED], stroke(tone, weight * 0.75, { dashArray: "1 6" })),
    ...everyNth([...alone, ...lines[THINNED].flat()], MOST_RAW_FIXES).map((at) =>
      dot(at, tone, weight),
    ),
  ];
}

/** A region far wider than the usual would only tint the map, so it is shown at the cursor alone. */
function regionLayers(track, rows) {
  const widest = 4 * medianOf(rows.map((row) => track.r95[row]));
  const style = { pane: "regions", stroke: false, fill: true, fillOpacity: 1 };
  return everyNth(rows, MOST_REGIONS)
    .filter((row) => track.r95[row] <= widest)
    .map((row) => ring(track.lat[row], track.lon[row], track.r95[row], "estimate", style));
}

function rawFixLayers({ rawLat, rawLon }, rows) {
  const known = rows.filter((row) => Number.isFinite(rawLat[row]));
  return everyNth(known, MOST_RAW_FIXES).map((row) =>
    dot(place(rawLat[row], rawLon[row]), "reported", 1.5),
  );
}

const ring = (lat, lon, radius, tone, more) =>
  L.circle(place(lat, lon), stroke(tone, 1.5, { radius, ...more }));

const boundsOf = ({ lat, lon, radius }) => place(lat, lon).toBounds(2 * radius);

/** A marked circle, or the reach of an anchor, whose own place is known to within `r95`. */
function circleLayers(circle) {
  const { name, lat, lon, radius, r95 } = circle;
  const top = [boundsOf(circle).getNorth(), place(lat, lon).lng];
  return [
    ring(lat, lon, radius, "zone", { weight: 2 }),
    label(top, name, "zone"),
    ...(r95
      ? [ring(lat, lon, r95, "zone", { dashArray: "3 5" }), dot(place(lat, lon), "zone", 4)]
      : []),
  ];
}

function linesOf({ names, lengths, lat, lon }) {
  let next = 0;
  const points = (length) => Array.from({ length }, () => place(lat[next], lon[next++]));
  return names.map((name, at) => ({ name, points: points(lengths[at]) }));
}

function sceneryLayers(zones, roads) {
  const pointsOf = (lines) => lines.map(({ points }) => points);
  return [
    L.polyline(pointsOf(roads), stroke("road", 3, { pane: "tilePane" })),
    L.polyline(pointsOf(zones), stroke("zone", 1.5)),
  ];
}

/** Each zone in view is named at its top, unless there are too many to read. */
function zoneLabels(zones, view) {
  const tops = new Map();
  for (const { name, points } of zones)
    for (const point of points)
      if (view.contains(point) && !(tops.get(name)?.lat > point.lat)) tops.set(name, point);
  return tops.size > MOST_ZONE_LABELS ? [] : [...tops].map(([name, at]) => label(at, name, "zone"));
}

const medianOf = (numbers) => Float64Array.from(numbers).sort()[numbers.length >> 1];
