// Builds and updates the page's elements. Text enters the page only as text nodes.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { onclick });
}

/** Sets attributes, leaving out those that are false or undefined. */
function having(node, attributes) {
  for (const [name, value] of Object.entries(attributes))
    if (value === false || value === undefined) node.removeAttribute(name);
    else node.setAttribute(name, value);
  return node;
}

/** Names what a node stands for, so that `fill` never turns it into something else. */
const keyed = (key, node) => having(node, { "data-key": key });

/**
 * Makes a parent's children like these. Nodes are changed in place where they can be, so that an
 * update takes no button from under a finger, and no focus from the keyboard.
 */
function fill(parent, children) {
  const wanted = children.filter(Boolean).map((each) => (each.nodeName ? each : new Text(each)));
  const kindOf = (node) => `${node.nodeName} ${node.dataset?.key}`;
  const [staying, spare] = [new Set(wanted), new Map()];
  for (const node of parent.childNodes)
    if (!staying.has(node)) spare.set(kindOf(node), [...(spare.get(kindOf(node)) ?? []), node]);
  const nodes = wanted.map((node) => {
    const old = node.parentNode !== parent && spare.get(kindOf(node))?.shift();
    return old ? madeLike(old, node) : node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  nodes.forEach((node, place) => {
    const there = parent.childNodes[place] ?? null;
    if (there !== node) parent.insertBefore(node, there);
  });
}

function madeLike(old, model) {
  if (old instanceof Text) {
    if (old.data !== model.data) old.data = model.data;
    return old;
  }
  for (const name of old.getAttributeNames()) model.hasAttribute(name) || old.removeAttribute(name);
  for (const { name, value } of model.attributes)
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  old.onclick = model.onclick;
  fill(old, [...model.childNodes]);
  return old;
}

function fillChoices(select, values, label = (value) => value) {
  const chosen = select.value;
  fill(
    select,
    values.map((value) => new Option(label(value), value)),
  );
  select.value = values.includes(chosen) ? chosen : values[0];
}

const badge = (tone, text) => element("span", `badge ${tone}`, text);

function banner(tone, title, text, action) {
  const words = element("div", "", element("b", "", title), text);
  return element("div", `banner ${tone}`, words, action);
}

/** Each entry is [text, colour, shape]. */
function legend(entries) {
  return entries.filter(Boolean).map(([text, tone, shape]) => {
    const entry = element("span", shape, text);
    entry.style.setProperty("--tone", `var(--${tone})`);
    return entry;
  });
}

/** A long list begins with its first rows, and has a button for more. */
class Paged {
  shown = 50;

  rows(items, rowOf, redraw) {
    const more = () => {
      this.shown *= 4;
      redraw();
    };
    return [
      ...items.slice(0, this.shown).map(rowOf),
      items.length > this.shown && keyed("more", button("more", more, "Show more")),
      !items.length && element("p", "note", "None."),
    ];
  }
}
