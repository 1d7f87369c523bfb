// Makes the console's board page live.

import { FlowRank } from "../flowrank/flowrank.js";
import * as formats from "./formats.js";
import { Rows, cell, write } from "./rows.js";
import { LiveBoard } from "./live-board.js";

const RELOAD_AFTER_MS = 1500;

const root = document.querySelector("[data-board]");
const { player, radius, length, rank, events, pass, entries } = root.dataset;

/** Once the session has ended the answer is the sign-in page, which is no answer. */
async function ask(url) {
  const response = await fetch(url, { redirect: "error" });
  if (!response.ok) throw new Error(`The console answered ${response.status}.`);
  return parse(await response.text());
}

/** Each entry's metadata becomes its text, with the digits that a JavaScript number would lose. */
function parse(text) {
  const keepDigits = (_, value, { source } = {}) => (source ? JSON.rawJSON(source) : value);
  const entriesOf = (each) => each.entries ?? each.steps?.map((step) => step.entry) ?? [];
  const message = JSON.parse(text);
  const exact = entriesOf(JSON.parse(text, keepDigits));
  entriesOf(message).forEach((entry, index) => {
    if (entry?.metadata) entry.metadata = JSON.stringify(exact[index].metadata);
  });
  return message;
}

function fill(row, entry) {
  const { playerId } = entry;
  cell(row, "rank").dataset.rank = entry.rank;
  write(cell(row, "country"), entry.country ?? "");
  write(cell(row, "metadata"), entry.metadata ?? "");
  write(cell(row, "achieved"), formats.second(entry.achievedAt));
  if (playerId === player || entry.rank === Number(rank)) row.setAttribute("aria-current", "true");
  else row.removeAttribute("aria-current");
  if (playerId === null) return;
  row.toggleAttribute("data-nameless", !entry.name);
  write(cell(row, "name"), formats.name(entry.name, playerId));
  write(cell(row, "id"), playerId);
  row.querySelector("a")?.setAttribute("href", events + encodeURIComponent(playerId));
}

const rows = new Rows(root.querySelector(".fr-ranking tbody"), JSON.parse(root.dataset.format), fill);

new LiveBoard(root, new FlowRank({ token: async () => (await ask(pass)).token }), {
  views: { parse, ...(player ? { player, radius } : { top: entries ? 1 : length }) },
  poll: entries ? () => ask(entries) : null,
  stillSign: "fresh",
  onOutdated: () => setTimeout(() => location.reload(), RELOAD_AFTER_MS),
  onView(view, body) {
    root.querySelector("[data-if-entries]").hidden = body.entries.length === 0;
    root.querySelector("[data-if-none]").hidden = body.entries.length > 0;
    rows.show(body.entries);
    for (const link of root.querySelectorAll("[data-cursor]")) {
      const cursor = body[link.dataset.cursor];
      link.hidden = !cursor;
      link.search = `cursor=${cursor ?? ""}`;
    }
  },
});
