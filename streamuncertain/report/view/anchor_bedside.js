// Makes the page an alarm clock: it sounds, and keeps the screen on, as far as the browser allows.

const RING_EVERY_MS = 2000;
const RING_IF_LOST_MS = 30000;

const bedside = {
  audio: null,
  wakeLock: null,
  isWanted: false,
  hasAlarm: false,
  isRelied: false,
  /** The loss of contact that has been answered, by when it began. */
  hushed: 0,

  /** A browser lets a page make a sound only after a tap, and may take that leave back. */
  get isOn() {
    return this.isWanted && this.audio?.state === "running";
  },

  get isRinging() {
    const isAlone = Date.now() - live.heardAt > RING_IF_LOST_MS && this.isRelied;
    return this.isOn && (this.hasAlarm || isAlone) && this.hushed !== live.heardAt;
  },

  get note() {
    if (!window.AudioContext) return "This browser cannot sound an alarm.";
    if (!this.isOn) return "This page is silent. Press Sound to have it wake you.";
    if (this.wakeLock?.released === false) return "This page will sound, and keeps the screen on.";
    return "It sounds only while in view, and cannot keep the screen on: turn off auto-lock.";
  },

  /** `isRelied` is whether losing the computer is worth waking for. */
  follow(hasAlarm, isRelied) {
    Object.assign(this, { hasAlarm, isRelied });
  },

  hush() {
    this.hushed = live.heardAt;
    draw();
  },

  async toggle() {
    this.isWanted = !this.isOn && Boolean(window.AudioContext);
    if (this.isWanted) {
      // Otherwise an iPhone's silent switch would mute it.
      if (navigator.audioSession) navigator.audioSession.type = "playback";
      this.audio ??= Object.assign(new AudioContext(), { onstatechange: draw });
      await this.audio.resume();
      this.beep(1);
      await this.stayAwake();
    } else await this.wakeLock?.release();
    draw();
  },

  async stayAwake() {
    if (!this.isWanted || document.hidden) return;
    this.wakeLock = await navigator.wakeLock?.request("screen").catch(() => null);
    if (this.wakeLock) this.wakeLock.onrelease = draw;
  },

  /** A 520 Hz square wave, as the computer's own alarm is. */
  beep(count) {
    for (let at = 0; at < count; at++) {
      const tone = new OscillatorNode(this.audio, { type: "square", frequency: 520 });
      tone.connect(this.audio.destination);
      tone.start(this.audio.currentTime + 0.5 * at);
      tone.stop(this.audio.currentTime + 0.5 * at + 0.3);
    }
  },

  ring() {
    if (!this.isRinging) return;
    this.beep(3);
    navigator.vibrate?.([300, 200, 300, 200, 300]);
    if (live.isLost) draw();
  },
};

setInterval(() => bedside.ring(), RING_EVERY_MS);
document.addEventListener("visibilitychange", () => bedside.stayAwake());
