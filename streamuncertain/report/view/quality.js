// How far the page can be relied on: each source's records and gaps, and what has been left out.

const row = (label, value) =>
  element("div", "row", element("span", "", label), element("span", "", value));

function showSources() {
  fill(byId("sources"), Object.entries(focus.run.sources).map(sourceBlock));
}

function sourceBlock([name, source]) {
  const now = focus.run.live?.sources[name];
  const state =
    now && (now.trouble ? badge("warning", "not receiving") : badge("good", "receiving"));
  const isCut = source.gaps > source.longestGaps.length && source.longestGaps.length > 0;
  return element(
    "div",
    "source",
    element("div", "heading", element("b", "", name), state),
    now && element("p", "note", now.link),
    now &&
      source.silence !== null &&
      row("Last record", `${durationText(Math.round(source.silence))} ago`),
    row("Records", countText(source.records)),
    source.devices > 1 && row("Devices", countText(source.devices)),
    ...source.rejected.map(([reason, count]) => row(`Not used: ${reason}`, countText(count))),
    row(isCut ? "Gaps (the longest that ended are listed)" : "Gaps", countText(source.gaps)),
    ...source.longestGaps.map(gapRow),
  );
}

function gapRow({ from, to, device }) {
  const visit = async () => {
    await focus.visit(device, from, to, (to - from) / 2);
    bringIntoSight();
  };
  const when = element("span", "", `${momentText(from)} ${whoseText({ device })}`);
  return button("row", visit, when, element("span", "", durationText(to - from)));
}

function showNotes() {
  const { run } = focus;
  const late = [...run.devices.values()].filter((each) => each.plottedSince !== -Infinity).length;
  const notes = [
    matchMedia("(pointer: coarse)").matches
      ? "Tap a chart to read it, or an event to see what led to it."
      : "Drag across a chart to zoom them all, or click an event to see what led to it. On a chart, the arrow keys move through time, and + and − zoom.",
    "A rule fires above its upper dashed probability, and resolves below its lower.",
    [...run.series.values()].some((series) => series.thinned) &&
      "Long series are thinned to each interval's first, last, highest and lowest records, with more around events. Dots mark the records where few are left.",
    late &&
      `Of ${counted(late, "device")}, records are kept only from a first alert, if at all. The events and the list cover them all.`,
    run.plain &&
      keptSince(run.plain) > -Infinity &&
      `Plain thresholds fired too often to draw before ${momentText(keptSince(run.plain))}.`,
    run.moreVariables && `Only the first ${run.variables.length} variables are plotted.`,
    run.eventCount > run.events.length &&
      `Only the last ${countText(run.events.length)} events are kept here.`,
  ];
  fill(
    byId("notes"),
    notes.map((note) => note && element("p", "", note)),
  );
}
