// The dashboard's link to its server: asks each second, and makes it plain when no answer comes.

const POLL_MS = 1000;
const LOST_AFTER_MS = 5000;
const SCENERY_MS = 20000;

const live = {
  heardAt: Date.now(),
  isLost: false,
  isRefused: false,
  asked: 0,
  shown: 0,
  scenery: { text: "", content: null, askedAt: 0 },

  async start(show) {
    // Timers stop while a phone sleeps, so the age of the last answer is what counts.
    setInterval(() => this.showConnection(), 500);
    document.addEventListener("visibilitychange", () => this.showConnection());
    this.refresh = focus.onPick = () =>
      this.update(show).catch((error) => error instanceof Unanswered || reportError(error));
    for (;;) {
      await this.refresh();
      await new Promise((resume) => setTimeout(resume, POLL_MS));
    }
  },

  async update(show) {
    const [device, number] = [focus.wanted, ++this.asked];
    const content = parse(await ask(`snapshot?device=${encodeURIComponent(device)}`));
    this.heardAt = Date.now();
    this.showConnection();
    if (number < this.shown) return;
    this.shown = number;
    const run = { ...prepare(content), device, scenery: this.scenery.content };
    const known = new Set(focus.run?.open.map(({ id }) => id));
    const isNew = run.open.some(({ id, acknowledged }) => !acknowledged && !known.has(id));
    // No new alarm may be shown beside the past.
    if (isNew && focus.chosen) {
      Object.assign(focus, { chosen: null, followed: FOLLOWED_S, pinned: null, hovered: null });
      map.refit();
    }
    show(run);
    if (Date.now() > this.scenery.askedAt + SCENERY_MS) this.fetchScenery().catch(() => {});
    if (!device && focus.wanted) await this.update(show);
  },

  /** Roads are found around the track, so there are none to ask for until it has begun. */
  async fetchScenery() {
    if (byId("map-card").hidden) return;
    this.scenery.askedAt = Date.now();
    const text = await ask("scenery");
    if (text !== this.scenery.text) Object.assign(this.scenery, { text, content: parse(text) });
  },

  showConnection() {
    const silence = Date.now() - this.heardAt;
    const wasLost = this.isLost;
    this.isLost = this.isRefused || silence > LOST_AFTER_MS;
    byId("lost").hidden = !this.isLost;
    document.body.classList.toggle("lost", this.isLost);
    if (this.isLost) {
      document.title = this.isRefused ? "Wrong token" : "Connection lost";
      const why = this.isRefused
        ? "The watch is running, but no longer takes this page's token. Reload, and give the new one."
        : `Nothing has been heard since ${timeText(this.heardAt / 1000)}. This page is out of date, and alerts may not be running.`;
      fill(byId("lost"), [`${document.title}. ${why}`]);
    }
    if (this.isLost !== wasLost && focus.run) draw();
  },

  /** Sends a command, shows the reply, and gives it back. */
  async send(path, body) {
    const headers = { "content-type": "application/json" };
    const reply = await ask(path, { method: "POST", headers, body: JSON.stringify(body) }).then(
      JSON.parse,
      () => ({ ok: false, text: "No answer came, so that may not have been done." }),
    );
    this.tell(reply);
    this.refresh();
    return reply;
  },

  tell({ ok, text }) {
    const toast = byId("toast");
    Object.assign(toast, { hidden: false, textContent: text, className: ok ? "good" : "critical" });
    clearTimeout(this.toastTimer);
    this.toastTimer = setTimeout(() => (toast.hidden = true), 8000);
  },
};

class Unanswered extends Error {}

async function ask(path, request = {}) {
  // An address with a password in it cannot be fetched, nor one relative to it.
  const address = new URL(path, location.origin + location.pathname);
  const headers = { ...request.headers, "x-requested-with": "page" };
  try {
    const signal = AbortSignal.timeout(2 * LOST_AFTER_MS);
    const response = await fetch(address, { ...request, headers, signal });
    live.isRefused = response.status === 401;
    if (response.ok || response.status === 400) return await response.text();
  } catch {
    live.isRefused = false;
  }
  throw new Unanswered();
}
