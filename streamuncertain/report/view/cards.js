// Lays the charts out: a card for each rule, and one for the other values.

const MOST_NAMED = 5;

const ruleCards = new Map();

function chartOf(id, lines, rule) {
  if (!charts.has(id)) charts.set(id, new Chart(id));
  return Object.assign(charts.get(id), { lines, rule }).node;
}

function showCharts() {
  const { run } = focus;
  const hasFired = (rule) => Math.sign(!run.live && (run.fired.get(rule.name) ?? 0));
  const plotted = run.rules.filter((rule) => rule.plotted);
  fill(byId("rules"), plotted.sort((a, b) => hasFired(b) - hasFired(a)).map(ruleCard));
  const values = run.variables.filter((key) => !run.series.get(key).lat);
  fill(
    byId("values"),
    values.map((key) => chartOf(` ${key}`, [{ key }], null)),
  );
  byId("values-card").hidden = !values.length;
  for (const [id, chart] of charts) {
    if (chart.node.isConnected) chart.draw();
    else charts.delete(id);
  }
}

function ruleCard(rule) {
  const { run } = focus;
  if (!ruleCards.has(rule.name))
    ruleCards.set(rule.name, keyed(rule.name, element("section", "card rule")));
  // Numbers in one unit share a chart, as the two sides of a comparison do.
  const groups = groupsOf(rule.measures, ({ key }) => run.series.get(key).unit ?? key);
  const whose = rule.manyDevices && focus.device;
  const isUnwatched = whose && rule.devices && !rule.devices.includes(whose);
  const plots = () => [
    whose && element("p", "whose", "Charts of ", element("b", "", whose)),
    chartOf(rule.name, [{ key: rule.name, limits: [rule.raise, rule.clear] }], rule),
    ...[...groups].map(([group, lines]) => chartOf(`${rule.name} ${group}`, lines, rule)),
    element("p", "legend", ...ruleLegend(rule, [...groups.values()])),
  ];
  fill(ruleCards.get(rule.name), [
    element("div", "heading", element("h2", "", rule.name), ...ruleTally(rule)),
    element("p", "words", ruleText(rule)),
    ...(isUnwatched ? [element("p", "whose", `It does not watch ${whose}.`)] : plots()),
  ]);
  return ruleCards.get(rule.name);
}

function ruleText({ raise, words, hold, hours, devices, each }) {
  const held = hold > 0 ? `, for ${durationText(hold)}` : "";
  const watched =
    devices?.length > MOST_NAMED ? counted(devices.length, "device") : devices?.join(", ");
  return [
    `Fires when it is ${percentText(raise)} sure that ${words}${held}.`,
    hours && `Its hours are ${hours}.`,
    watched && `It watches only ${watched}.`,
    each && "Each place has its own alert; the charts take the places together.",
  ]
    .filter(Boolean)
    .join(" ");
}

function ruleTally(rule) {
  const { run } = focus;
  const plain = run.plainFired?.get(rule.name) ?? 0;
  const basis = run.plain?.onEstimates.includes(rule.name) ? " on our best estimate" : "";
  return [
    rule.manyDevices && run.devices.size > 1 && element("span", "note", "Of all devices:"),
    run.plainFired && element("span", "note", `plain threshold${basis}: ${countText(plain)}`),
    ruleBadge(rule),
  ];
}

function ruleBadge({ name, severity }) {
  const { open, live, fired } = focus.run;
  if (open.some(({ alert }) => alert === name)) return badge(severity, "firing");
  if (live?.disarmed.includes(name)) return badge("muted", "disarmed");
  if (live?.pending.some(({ alert }) => alert === name)) return badge("warning", "pending");
  if (fired.get(name))
    return badge(live ? "muted" : severity, `fired ${timesText(fired.get(name))}`);
  return badge("muted", "has not fired");
}

function ruleLegend(rule, groups) {
  const { run } = focus;
  const measured = rule.measures.map(({ key }) => run.series.get(key));
  const others = (groups.find((lines) => lines.length > 1) ?? []).slice(1);
  return legend([
    measured.some(({ form }) => form === "number") && ["95% band", "estimate", "area"],
    measured.some(({ reported }) => reported?.some(Number.isFinite)) && ["raw reading", "reported"],
    ...others.map(({ key }, place) => [run.series.get(key).title, TONES[(place + 1) % 4]]),
    ["firing", rule.severity, "area"],
    run.fired.get(`${rule.name}.unknown`) && ["cannot tell", "faint", "area"],
    run.plainFired && ["plain threshold firing", "ink", "strip"],
  ]);
}

function showOtherRules() {
  const { run } = focus;
  const others = run.rules.filter((rule) => !rule.plotted);
  const details = Object.assign(byId("other-rules"), { hidden: !others.length });
  const fired = (rule) => run.fired.get(rule.name) ?? 0;
  const count = others.filter(fired).length;
  const title = `${counted(others.length, "more rule")}, not plotted`;
  const listed = details.open ? others.sort((a, b) => fired(b) - fired(a)) : [];
  fill(details, [
    element("summary", "", `${title}; ${count ? countText(count) : "none"} fired`),
    ...listed.map((rule) =>
      element("div", "heading", element("h3", "", rule.name), ...ruleTally(rule)),
    ),
  ]);
}

byId("other-rules").ontoggle = showOtherRules;
