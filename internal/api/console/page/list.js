// The paged list of coupons.

import { call, query } from "./api.js";
import { $, html, setBadge, setText, showProblem } from "./dom.js";
import { count } from "./format.js";
import { poll } from "./poll.js";
import { chosen, go, linkTo } from "./route.js";

const pageSize = 20;
const refreshMs = 5000;

// The cursors that led to the page on show, and the one that leads on.
let trail = [];
let nextCursor = null;
let rows = new Map();
let stopPolling;

// start reads the page now, and keeps it fresh.
export function start() {
  stop();
  const path = `coupons${query({ limit: pageSize, cursor: trail.at(-1) })}`;
  stopPolling = poll(refreshMs, () => call("GET", path), showPage, (error) => showProblem($("#list-problem"), error));
}

export function stop() {
  stopPolling?.();
}

function showPage({ items, next_cursor }) {
  showProblem($("#list-problem"), null);
  // Rows are kept while they can be, so that a refresh does not move the focus.
  if (String(items.map(({ id }) => id)) !== String([...rows.keys()])) {
    rows = new Map(items.map(({ id }) => [id, newRow(id)]));
    $("#coupons").replaceChildren(...[...rows.values()].map((row) => html("li", {}, row)));
  }
  items.forEach(update);
  nextCursor = next_cursor;
  $("#no-coupons").hidden = items.length > 0 || trail.length > 0;
  $("#pager").hidden = !nextCursor && trail.length === 0;
  $("#previous").disabled = trail.length === 0;
  $("#next").disabled = !nextCursor;
  setText($("#page-number"), `Page ${trail.length + 1}`);
}

const newRow = (id) => html("a", { href: linkTo(id) },
  html("strong", { dir: "auto" }), html("span", { class: "badge" }), html("small", {}), html("progress", { "aria-hidden": true }));

// update refreshes a coupon's row, if it is on this page.
export function update(coupon) {
  const row = rows.get(coupon.id);
  if (!row) return;
  row.title = coupon.name;
  row.ariaCurrent = [String(coupon.id), coupon.key].includes(chosen() || undefined) ? "page" : null;
  setText($("strong", row), coupon.name);
  setBadge($(".badge", row), coupon.state);
  setText($("small", row), `#${coupon.id} · ${count(coupon.remaining_quantity)} of ${count(coupon.total_quantity)} left`);
  $("progress", row).value = coupon.remaining_quantity / coupon.total_quantity;
}

function turnTo(newTrail) {
  trail = newTrail;
  nextCursor = null;
  start();
}

$("#previous").addEventListener("click", () => turnTo(trail.slice(0, -1)));
$("#next").addEventListener("click", () => nextCursor && turnTo([...trail, nextCursor]));
$("#find").addEventListener("submit", (event) => {
  event.preventDefault();
  go(event.target.elements.ref.value.trim());
  event.target.reset();
});
addEventListener("hashchange", () => rows.forEach((row) => { row.ariaCurrent = null; }));
