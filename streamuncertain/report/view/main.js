// Starts the page. The scripts are joined into one module, in the order that page.py lists.

function show(run) {
  if (run.timeZone !== focus.run?.timeZone) clock.set(run);
  focus.load(run);
  draw();
}

/** A fault in one part must not keep an alarm from being shown by another. */
function draw() {
  const parts = [
    showHeader,
    showPanels,
    focus.run.live ? showStatus : showStory,
    showDevices,
    showEvents,
    showSources,
    showOtherRules,
    showNotes,
    () => map.show(),
    showCharts,
  ];
  for (const part of parts) {
    try {
      part();
    } catch (error) {
      reportError(error);
    }
  }
}

function showHeader() {
  const { run } = focus;
  const more = run.logs?.length > 3 ? ` and ${run.logs.length - 3} more` : "";
  const liveText = live.isLost ? "Not live" : focus.isFollowing ? "Live" : "Looking back, not live";
  fill(byId("title"), [run.title]);
  fill(byId("subtitle"), [
    run.live ? liveText : `Replay of ${run.logs.slice(0, 3).join(", ")}${more}`,
  ]);
  fill(byId("clock"), [clock.zones[0].replaceAll("_", " ")]);
  byId("clock").hidden = clock.origin !== null || clock.zones.length < 2;
  const isWhole = !focus.chosen && focus.followed === Infinity;
  byId("past").hidden = !run.live || focus.isFollowing;
  byId("now").hidden = !run.live;
  having(byId("now"), { "aria-pressed": `${!focus.chosen && !isWhole}` });
  having(byId("all"), { "aria-pressed": `${isWhole}` });
  showPeriod();
}

function showPeriod() {
  const [from, to] = focus.period;
  const period = `${periodText(from, to)} (${durationText(to - from)})`;
  fill(byId("period"), [focus.cursor === null ? period : `At ${momentText(focus.cursor)}`]);
}

/** "light" or "dark", or one that a panel's style defines. */
function setTheme(name) {
  document.documentElement.dataset.theme = name;
  if (focus.run) draw();
}

function wireControls() {
  const actions = {
    earlier: () => focus.shift(-0.5),
    later: () => focus.shift(0.5),
    wider: () => focus.zoom(3),
    closer: () => focus.zoom(1 / 3),
    now: () => focus.follow(FOLLOWED_S),
    all: () => focus.follow(Infinity),
    theme: () => setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark"),
    clock: () => {
      clock.turn();
      draw();
    },
  };
  for (const [id, action] of Object.entries(actions))
    byId(id).onclick = () => focus.run && action();
  focus.onChange = () => {
    map.refit();
    draw();
  };
  focus.onCursor = () => {
    showPeriod();
    map.point();
    for (const chart of charts.values()) chart.point();
  };
  let width = innerWidth;
  addEventListener("resize", () => {
    if (focus.run && width !== innerWidth) draw();
    width = innerWidth;
  });
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.onchange = () => setTheme(prefersDark.matches ? "dark" : "light");
  if (!document.documentElement.dataset.theme) prefersDark.onchange();
}

wireControls();
await loadLibrary("leaflet");
if (byId("content").textContent) {
  show(prepare(parse(await unzip(byId("content").textContent))));
  document.title = `${focus.run.title} · streamuncertain report`;
} else {
  focus.followed = FOLLOWED_S;
  live.start(show);
}
