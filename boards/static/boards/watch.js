// Follows the board that an element describes, and keeps its sign and its player count true.

import * as formats from "./formats.js";
import { write } from "./rows.js";

const POLL_MS = 2000;
const LONGEST_RELOAD_WAIT_MS = 3000;
const GONE = ["unauthenticated", "board_not_found"];

export class Watch {
  #root;
  #client;
  #views;
  #poll;
  #onView;
  #subscription = null;
  #pollTimer = null;
  #offline = false;
  #stale = null;
  #paused = false;
  #pollFailed = false;
  #reloading = false;

  /**
   * `views` are options of `client.live`. The feed has no view of a later page, so `poll` reads one
   * in place of the feed's "top".
   */
  constructor(root, client, { views, poll, onView }) {
    this.#root = root;
    this.#client = client;
    this.#views = views;
    this.#poll = poll;
    this.#onView = onView;
    document.addEventListener("visibilitychange", () => this.#restart());
    this.#restart();
  }

  set paused(paused) {
    this.#paused = paused;
    this.#restart();
  }

  /** A tab that nobody is looking at holds no connection. */
  #restart() {
    this.#subscription?.close();
    clearTimeout(this.#pollTimer);
    this.#subscription = this.#stale = null;
    this.#offline = false;
    this.#sign();
    if (this.#paused || document.hidden) return;
    this.#subscription = this.#client.live(this.#root.dataset.board, {
      ...this.#views,
      onView: (view, body) => (view === "top" && this.#poll) || this.#show(view, body),
      onStatus: (status) => this.#hear(status),
      onConnection: (state, reason) => state === "offline" && this.#lose(reason),
      onError: (error) => this.#lose(error),
    });
    if (this.#poll) this.#pollFor(this.#subscription);
  }

  async #pollFor(subscription) {
    const body = await this.#poll().catch(() => null);
    if (subscription !== this.#subscription) return;
    this.#pollTimer = setTimeout(() => this.#pollFor(subscription), POLL_MS);
    this.#pollFailed = !body;
    if (body) this.#show("top", body);
    this.#sign();
  }

  #show(view, body) {
    if (body.boardId !== this.#root.dataset.resolved) return this.#reload();
    this.#onView(view, body);
    if (view === "top" && this.#poll) this.#count(body);
    else this.#hear(body);
  }

  #hear(status) {
    const { resolved, seasonState } = this.#root.dataset;
    if (status.boardId !== resolved || status.seasonState !== seasonState) return this.#reload();
    this.#offline = false;
    this.#stale = status.stale;
    this.#count(status);
    this.#sign();
  }

  #count({ playerCount, asOf }) {
    this.#each("[data-player-count]", (each) => write(each, formats.count(playerCount)));
    this.#each("[data-next]", (each) => (each.hidden = playerCount < Number(each.dataset.next)));
    this.#each("[data-as-of]", (each) => write(each, formats.second(asOf)));
  }

  #lose(reason) {
    this.#offline = true;
    this.#sign();
    if (GONE.includes(reason?.code)) this.#reload();
  }

  /** The server draws a season's frame. Its visitors come back for the new one a few at a time. */
  #reload() {
    if (!this.#reloading) setTimeout(() => location.reload(), Math.random() * LONGEST_RELOAD_WAIT_MS);
    this.#reloading = true;
  }

  #sign() {
    const sign = this.#root.querySelector("[data-sign]");
    if (sign.dataset.sign === "final") return;
    if (this.#paused) sign.dataset.sign = "paused";
    else if (this.#offline) sign.dataset.sign = "offline";
    else if (this.#stale !== null) {
      sign.dataset.sign = this.#stale || this.#pollFailed ? "stale" : "live";
    }
    this.#each("[data-when]", (each) => (each.hidden = each.dataset.when !== sign.dataset.sign));
  }

  #each(selector, change) {
    this.#root.querySelectorAll(selector).forEach(change);
  }
}
