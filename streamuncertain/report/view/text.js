// Numbers and names as people read them.

const GRAVITY = ["info", "warning", "critical"];
const gravest = (alerts) =>
  GRAVITY.findLast((each) => alerts.some(({ severity }) => severity === each));

const sum = (numbers) => [...numbers].reduce((total, each) => total + each, 0);
const capitalised = (text) =>
  (text.charAt(0).toUpperCase() + text.slice(1)).replace(/\bgps\b/gi, "GPS");
const countText = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
const timesText = (count) => ({ 1: "once", 2: "twice" })[count] ?? `${countText(count)} times`;
const percentText = (share) => `${+(100 * share).toPrecision(share > 0.99 ? 4 : 2)}%`;
const chanceText = (share) =>
  share > 0.99 ? ">99%" : share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`;
const withUnit = (text, unit) => (["", "%", "°"].includes(unit) ? text + unit : `${text} ${unit}`);
const placeText = (lat, lon) => `${lat.toFixed(5)}, ${lon.toFixed(5)}`;

/** Rounded to the digits that the band leaves meaningful. */
function estimateText(value, low, high, unit) {
  const band = (high - low) / 2;
  if (!(band > 1e-6 * Math.abs(value))) return withUnit(`${+value.toPrecision(5)}`, unit);
  const places = Math.min(12, Math.max(0, -Math.floor(Math.log10(band / 2))));
  const text = (number) => number.toFixed(places).replace(/^-(?=[0.]*$)/, "");
  const isLopsided = Math.abs(low + band - value) > band / 3;
  return isLopsided
    ? `${withUnit(text(value), unit)} (${text(low)} to ${text(high)})`
    : withUnit(`${text(value)} ± ${text(band)}`, unit);
}

function readingText(series, row) {
  if (Number.isNaN(series.value[row])) return "no data";
  if (series.form === "number")
    return estimateText(series.value[row], series.low[row], series.high[row], series.unit);
  const chance = chanceText(series.value[row]);
  return series.form === "category" ? `${series.labels[series.index[row]]} (${chance})` : chance;
}

/** Whose alert it is: the device, if it is one of many, and the place, if it has one. */
const whoseText = ({ device, zone }) =>
  [focus.run.devices.has(device) && device, zone].filter(Boolean).join(" · ");

const withoutName = ({ alert, message }) =>
  message.startsWith(`${alert}: `) ? message.slice(alert.length + 2) : message;
