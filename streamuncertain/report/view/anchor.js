// The anchor watch, which fills a phone's first screen. See anchor_panel.py for what it is given.

const NIGHT_S = 12 * 3600;
const SNOOZE_S = 600;
const UNIT_SYSTEMS = {
  metric: { length: "m", metres: 1, speed: "m/s", mps: 1 },
  nautical: { length: "m", metres: 1, speed: "kn", mps: 1852 / 3600 },
  imperial: { length: "ft", metres: 0.3048, speed: "kn", mps: 1852 / 3600 },
};

const anchorPanel = {
  parts: null,
  leaflet: null,
  layers: null,
  /** What the map was last fitted to. It stays as it was moved by hand until that changes. */
  fittedTo: "",
  isMoved: false,
  /** The name of the watch that was asked for, where there are several. */
  chosen: "",

  get units() {
    return UNIT_SYSTEMS[localStorage.units] ?? UNIT_SYSTEMS.nautical;
  },

  lengthText(metres) {
    return `${countText(Math.round(metres / this.units.metres))} ${this.units.length}`;
  },

  /** The one that was chosen, or else one whose alarm is open, or else the first. */
  shownOf(watches, run) {
    const isAlarmed = ({ rules }) => run.open.some(({ alert }) => rules.includes(alert));
    return watches.find(({ name }) => name === this.chosen) ?? watches.find(isAlarmed) ?? watches[0];
  },

  show({ watches }, run) {
    const watch = this.shownOf(watches, run);
    this.parts ??= this.create();
    const alarms = run.open.filter(({ severity }) => severity !== "info");
    const ringing = alarms.filter(({ acknowledged }) => !acknowledged);
    bedside.follow(ringing.length > 0, watches.some(({ phase }) => phase !== "weighed"));
    const [tone, title, text] = this.verdict(watch, run);
    this.parts.verdict.className = `verdict ${tone}`;
    fill(this.parts.verdict, [element("h2", "", title), element("p", "", text)]);
    fill(this.parts.readings, this.readings(watch, run));
    fill(this.parts.answers, this.answers(ringing));
    fill(this.parts.orders, this.orders(watch));
    fill(this.parts.choices, this.choices());
    fill(this.parts.tabs, this.tabs(watches, watch));
    fill(this.parts.note, [bedside.note]);
    this.showMap(watch, run);
  },

  create() {
    const names = ["tabs", "verdict", "readings", "chart", "answers", "orders", "choices", "note"];
    const parts = Object.fromEntries(names.map((name) => [name, element("div", name)]));
    byId("panels").append(having(element("section", "", ...Object.values(parts)), { id: "anchor" }));
    byId("panels").after(document.querySelector("header"));
    this.leaflet = baseMap(parts.chart).setView([0, 0], 1);
    this.leaflet.on("dragstart", () => (this.isMoved = true));
    this.leaflet.on("zoomstart", () => (this.isMoved ||= !this.isFitting));
    return parts;
  },

  /** Its tone, title and text. All is well only if nothing else can be said. */
  verdict(watch, { live: state, open }) {
    const isOwn = ({ alert }) => watch.rules.includes(alert);
    const alarms = [...open.filter(isOwn), ...open.filter(({ severity }) => severity !== "info")];
    const alarm = alarms.find(({ acknowledged }) => !acknowledged) ?? alarms[0]; // What is ringing.
    const problem = capitalised(state.problems.join("; "));
    if (live.isLost) return ["critical", "No contact", "This page cannot tell how the boat lies."];
    if (alarm) {
      const since = `Since ${clockText(alarm.time, 16)}${alarm.acknowledged ? ", silenced" : ""}.`;
      const unseen = state.sources[watch.input]?.trouble ? " The GPS is silent." : "";
      if (isOwn(alarm)) return ["critical alarm", capitalised(alarm.alert), since + unseen];
      const isBlind = alarm.alert.endsWith(".unknown") || alarm.alert === `${watch.input}.stale`;
      return ["critical", isBlind ? "Not watching" : alarm.alert, `${capitalised(withoutName(alarm))}. ${since}`];
    }
    if (watch.phase === "weighed") return ["muted", "The watch is off", "The anchor is weighed."];
    if (watch.rules.every((rule) => state.disarmed.includes(rule)))
      return ["warning", "The watch is off", "No alert on the anchor is armed."];
    if (watch.phase === "finding" && !state.sources[watch.input]?.trouble)
      return ["warning", "The watch is not set", "Let go, or lie to the anchor for 10 min."];
    if (problem || !watch.phase) return ["warning", "Not fully watching", `${problem || "Starting"}.`];
    if (state.pending.some(isOwn)) return ["warning", "She may be dragging", "An alarm is pending."];
    return ["good", "All is well", `The watch is set, on ${this.lengthText(watch.cable)} of cable.`];
  },

  readings({ anchor, boat, distance, bearing, input }, { live: state }) {
    const isPresent = boat && !live.isLost && !state.sources[input]?.trouble;
    const isKnown = isPresent && anchor;
    const speed = isPresent && boat.speed !== null && (boat.speed / this.units.mps).toFixed(1);
    const reading = (id, value, text) =>
      element("div", "", having(element("b", "", value || "–"), { id }), text);
    return [
      reading(
        "anchor-distance",
        isKnown && this.lengthText(distance),
        anchor ? `to the anchor; reach ${this.lengthText(anchor.radius)}` : "to the anchor",
      ),
      reading(
        "anchor-bearing",
        isKnown && `${`${Math.round(bearing) % 360}`.padStart(3, "0")}°`,
        speed ? `true; speed ${speed} ${this.units.speed}` : "true bearing",
      ),
    ];
  },

  /** They name the alerts that the page has shown, so they can silence no other. */
  answers(ringing) {
    if (live.isLost) return [bedside.isRinging && button("primary critical", () => bedside.hush(), "Silence")];
    const answer = (more) => async () => {
      for (const { alert, device, zone } of ringing)
        await live.send("acknowledge", { alert, device, zone, ...more });
    };
    if (!ringing.length) return [];
    return [
      button("primary critical", answer({}), "Silence"),
      button("", answer({ for_s: SNOOZE_S }), `Snooze ${durationText(SNOOZE_S)}`),
    ];
  },

  orders(watch) {
    const order = (text, className, act, isPossible = true) =>
      having(button(className, act, text), { disabled: (live.isLost || !isPossible) && "" });
    return [
      order("Let go", watch.anchor ? "" : "primary", () => anchorOrders.letGo(watch)),
      order("Adjust", "", () => anchorOrders.adjust(watch)),
      order("Weigh", "", () => anchorOrders.weigh(watch), watch.phase !== "weighed"),
    ];
  },

  tabs(watches, shown) {
    const tab = ({ name }) => {
      const choose = () => {
        this.chosen = name;
        draw();
      };
      return having(button("", choose, name), { "aria-pressed": `${name === shown.name}` });
    };
    return watches.length > 1 ? watches.map(tab) : [];
  },

  choices() {
    const isNight = document.documentElement.dataset.theme === "night";
    const toggle = (text, isOn, act) => having(button("", act, text), { "aria-pressed": `${isOn}` });
    const turnUnits = () => {
      const names = Object.keys(UNIT_SYSTEMS);
      const at = names.findIndex((name) => UNIT_SYSTEMS[name] === this.units);
      localStorage.units = names[(at + 1) % names.length];
      draw();
    };
    const turnNight = () => {
      localStorage.night = isNight ? "" : "yes";
      setTheme(isNight ? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light") : "night");
    };
    return [
      toggle("Sound", bedside.isOn, () => bedside.toggle()),
      toggle("Night", isNight, turnNight),
      button("", turnUnits, `Units: ${this.units.length}, ${this.units.speed}`),
    ];
  },

  showMap({ name, anchor, boat, input }, run) {
    const track = run.series.has(`${input}.position`) && focus.series(`${input}.position`);
    const last = track ? track.time.at(-1) : 0;
    const at = boat && place(boat.lat, boat.lon);
    const hook = anchor && place(anchor.lat, anchor.lon);
    const doubt = { fill: true, fillOpacity: 0.15, dashArray: "3 5", weight: 1 };
    this.layers?.remove();
    this.layers = L.layerGroup(
      [
        ...(track ? trackLayers(track, [last - NIGHT_S, last], "reported", 1.5) : []),
        anchor && ring(anchor.lat, anchor.lon, anchor.radius, "zone", { weight: 2.5 }),
        anchor && ring(anchor.lat, anchor.lon, anchor.r95, "zone", doubt),
        anchor && boat && L.polyline([hook, at], stroke("zone", 1)),
        anchor && label(hook, "⚓\ufe0e", "hook"),
        boat && ring(boat.lat, boat.lon, boat.r95, "estimate", { ...doubt, stroke: false }),
        boat && dot(at, "estimate", 7),
      ].filter(Boolean),
    ).addTo(this.leaflet);
    this.fit(anchor ?? (boat && { ...boat, radius: 60 }), at, `${name} ${Boolean(anchor)}`);
  },

  /** The whole reach, and the boat. A map that was moved by hand comes back if it loses her. */
  fit(circle, at, what) {
    if (!circle) return;
    const bounds = boundsOf(circle).extend(at ?? []);
    const subject = `${Math.round(circle.radius)} ${what}`;
    const isLost = at && !this.leaflet.getBounds().contains(at);
    if (subject !== this.fittedTo || isLost) this.isMoved = false;
    if (this.isMoved) return;
    Object.assign(this, { fittedTo: subject, isFitting: true });
    this.leaflet.invalidateSize().fitBounds(bounds.pad(0.08), { animate: false });
    this.isFitting = false;
  },
};

panels.anchor = (shown, run) => anchorPanel.show(shown, run);
if (localStorage.night) document.documentElement.dataset.theme = "night";
