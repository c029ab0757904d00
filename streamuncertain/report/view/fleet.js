// The list of a fleet's devices, worst first.

const DEVICE_TONES = {
  critical: "firing",
  info: "firing, for information",
  warning: "silent, unsure or pending",
  estimate: "quiet",
};

const devicePages = new Paged();

function deviceTone({ firing, rank }) {
  if (rank > 2) return firing[0].severity === "info" ? "info" : "critical";
  return rank ? "warning" : "estimate";
}

function showDevices() {
  const { run, picked } = focus;
  byId("devices-card").hidden = !run.devices.size;
  byId("all-devices").hidden = !picked || run.devices.size < 2;
  const sought = byId("device-search").value.trim().toLowerCase();
  const found = [...run.devices.values()].filter(({ name }) => name.toLowerCase().includes(sought));
  fill(byId("devices-title"), [counted(run.devices.size, "device")]);
  fill(byId("devices"), run.devices.size ? devicePages.rows(found, deviceRow, showDevices) : []);
}

function deviceRow(device) {
  const { name, firing, pending, fired, heard } = device;
  const named = ({ alert, zone }) => (zone ? `${alert} · ${zone}` : alert);
  const history = fired ? `fired ${timesText(fired)} · ` : "";
  const heardText = Number.isFinite(heard)
    ? `heard ${whenText(heard, focus.run.now)}`
    : "never heard";
  const row = button(
    "device",
    () => focus.pick(name === focus.picked ? "" : name),
    element("b", "", name),
    ...firing.slice(0, 3).map((each) => badge(each.severity, named(each))),
    ...pending.slice(0, 3).map((each) => badge("warning", `${named(each)} pending`)),
    element("span", "note", history + heardText),
  );
  return having(keyed(name, row), { "aria-pressed": `${name === focus.picked}` });
}

byId("device-search").oninput = showDevices;
byId("all-devices").onclick = () => focus.pick("");
