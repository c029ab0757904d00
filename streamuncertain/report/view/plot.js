// The page's colours, and Plotly's settings in them.

let plotlyLoading;

/** It is slow to start, so it waits until a chart is in sight. */
const loadPlotly = () => (plotlyLoading ??= loadLibrary("plotly"));

const palette = new Map();

function colour(name, opacity = 1) {
  const root = document.documentElement;
  const key = `${root.dataset.theme} ${name}`;
  if (!palette.has(key)) palette.set(key, getComputedStyle(root).getPropertyValue(`--${name}`));
  const hex = palette.get(key).trim();
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  return `rgba(${red},${green},${blue},${opacity})`;
}

/** Plotly reads a little HTML in its labels. */
const literal = (text) => text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);

/** Several lines, each a list of [x, y], as one trace. */
function strokes(lines, style) {
  const [x, y] = [[], []];
  for (const line of lines) {
    for (const point of line) {
      x.push(point[0]);
      y.push(point[1]);
    }
    x.push(null);
    y.push(null);
  }
  return { x, y, type: "scatter", mode: "lines", hoverinfo: "skip", ...style };
}

const areas = (rings, fillcolor, style) =>
  strokes(rings, { fill: "toself", fillcolor, line: { width: 0 }, ...style });

function drawPlot(node, traces, layout) {
  const common = {
    width: node.clientWidth,
    height: node.clientHeight,
    showlegend: false,
    hovermode: false,
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: colour("faint") },
  };
  return Plotly.react(
    node,
    traces.filter((trace) => trace.x.length),
    { ...common, ...layout },
    { staticPlot: true },
  );
}
