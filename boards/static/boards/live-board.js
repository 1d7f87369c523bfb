// Follows the board that an element describes, and keeps its sign and its player count true.

import * as formats from "./formats.js";
import { write } from "./rows.js";

const POLL_MS = 2000;
const STAND_IN_POLL_MS = 5000;
// The server sends a status every 15 s.
const OVERDUE_MS = 20_000;
const RESTART_AFTER_REFUSAL_MS = 10_000;
const GONE = ["unauthenticated", "board_not_found"];

export class LiveBoard {
  #root;
  #client;
  #options;
  #listening = new AbortController();
  #subscription = null;
  #timers = {};
  #feed = null; // "live", "offline" or "waiting"; null until the feed has said anything.
  #stale = false;
  #paused = false;
  #outdated = false;
  #pollWorked = null;

  /**
   * The options:
   * - `views` are options of `client.live`, and `onView` draws one.
   * - `poll` reads the "top" in the feed's place, since the feed has no view of a later page.
   * - `standIn` reads the "top" only while the feed is offline.
   * - `onOutdated` is called when the board has gone or its season has changed, which only the
   *   server can draw.
   * - `onFallback` is told, with each message, whether the board is being read without its index.
   * - `stillSign` is the sign for standings that are right as of a time, but are not being followed.
   */
  constructor(root, client, options) {
    this.#root = root;
    this.#client = client;
    this.#options = options;
    // A socket can outlive its network without a word, so a change of network starts afresh.
    for (const type of ["visibilitychange", "offline", "online"]) {
      window.addEventListener(type, () => this.#restart(), { signal: this.#listening.signal });
    }
    this.#restart();
  }

  set paused(paused) {
    this.#paused = paused;
    this.#feed ??= "waiting";
    this.#restart();
  }

  close() {
    this.#listening.abort();
    this.#disconnect();
  }

  #disconnect() {
    this.#subscription?.close();
    Object.values(this.#timers).forEach(clearTimeout);
    this.#subscription = this.#pollWorked = null;
  }

  /** A tab that nobody is looking at holds no connection. */
  #restart() {
    const { views, poll, standIn } = this.#options;
    this.#disconnect();
    this.#sign();
    if (this.#paused || document.hidden) return;
    this.#subscription = this.#client.live(this.#root.dataset.board, {
      ...views,
      onView: (view, body) => (view === "top" && poll ? this.#hear(body) : this.#show(view, body)),
      onStatus: (status) => this.#hear(status),
      onConnection: (state, reason) => state !== "live" && this.#lose(state, reason),
      onError: (error) => {
        this.#lose("offline", error);
        this.#after("restart", RESTART_AFTER_REFUSAL_MS, () => this.#restart());
      },
    });
    if (poll) this.#keepPolling(poll, POLL_MS, () => true);
    else if (standIn) this.#keepPolling(standIn, STAND_IN_POLL_MS, () => this.#feed === "offline");
  }

  async #keepPolling(read, everyMs, isNeeded) {
    const subscription = this.#subscription;
    const body = isNeeded() ? await read().catch((error) => void this.#noteIfGone(error)) : null;
    if (subscription !== this.#subscription) return;
    this.#after("poll", everyMs, () => this.#keepPolling(read, everyMs, isNeeded));
    this.#pollWorked = isNeeded() ? Boolean(body) : null;
    if (this.#pollWorked && this.#isOfThisPage(body)) {
      this.#options.onView("top", body);
      this.#count(body);
    }
    this.#sign();
  }

  #show(view, body) {
    if (body.boardId === this.#root.dataset.resolved) this.#options.onView(view, body);
    this.#hear(body);
  }

  #hear(status) {
    this.#feed = "live";
    this.#stale = status.stale;
    if (!this.#options.poll) this.#pollWorked = null;
    this.#after("overdue", OVERDUE_MS, () => this.#lose("connecting"));
    if (this.#isOfThisPage(status)) this.#count(status);
    this.#each("[data-if-fallback]", (each) => (each.hidden = !status.fallback));
    this.#options.onFallback?.(Boolean(status.fallback));
    this.#sign();
  }

  #lose(state, reason) {
    clearTimeout(this.#timers.overdue);
    if (state === "offline" && !this.#noteIfGone(reason)) this.#feed = "offline";
    else if (this.#feed === "live") this.#feed = "waiting";
    this.#sign();
  }

  #isOfThisPage({ boardId, seasonState }) {
    const { dataset } = this.#root;
    const isSame = boardId === dataset.resolved && seasonState === dataset.seasonState;
    if (!isSame) this.#outdate();
    return isSame;
  }

  #noteIfGone(error) {
    const isGone = GONE.includes(error?.code);
    if (isGone) this.#outdate();
    return isGone;
  }

  #outdate() {
    if (!this.#outdated) this.#options.onOutdated();
    this.#outdated = true;
  }

  #count({ playerCount, asOf }) {
    this.#each("[data-player-count]", (each) => write(each, formats.count(playerCount)));
    this.#each("[data-next]", (each) => (each.hidden = playerCount < Number(each.dataset.next)));
    this.#each("[data-as-of]", (each) => write(each, formats.second(asOf)));
    this.#each("[data-as-of-minute]", (each) => write(each, asOf.slice(11, 16)));
  }

  #sign() {
    const { dataset } = this.#root.querySelector("[data-sign]");
    if (dataset.sign === "final") return;
    dataset.sign = this.#trueSign() ?? dataset.sign;
    this.#each("[data-when]", (each) => (each.hidden = each.dataset.when !== dataset.sign));
  }

  /** Null while the server's own sign still holds. */
  #trueSign() {
    if (this.#paused) return "paused";
    if (this.#feed === "offline" && !this.#pollWorked) return "offline";
    if (this.#feed === "live" && !this.#outdated) {
      return this.#stale || this.#pollWorked === false ? "stale" : "live";
    }
    return this.#feed ? this.#options.stillSign : null;
  }

  #after(name, waitMs, work) {
    clearTimeout(this.#timers[name]);
    this.#timers[name] = setTimeout(work, waitMs);
  }

  #each(selector, change) {
    this.#root.querySelectorAll(selector).forEach(change);
  }
}
