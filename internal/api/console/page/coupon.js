// The view of one coupon, and what an operator can do to it.

import { call, couponPath, download, Refusal } from "./api.js";
import { $, act, facts, formDialog, html, setBadge, setText, showProblem } from "./dom.js";
import { count, duration, localTime } from "./format.js";
import * as list from "./list.js";
import * as live from "./live.js";
import * as lookup from "./lookup.js";
import { poll } from "./poll.js";

const sampleMs = 1000;
// How long the browser has to start saving an export.
const keepExportMs = 60_000;

let coupon = null;
let stopPolling;

// open shows the coupon with the given ID or key.
export function open(ref) {
  close();
  // Once the ID is known it is used instead, because a key can be edited.
  stopPolling = poll(sampleMs, () => call("GET", couponPath(coupon?.id ?? ref, "/stats")), showStats, showFailure);
}

export function close() {
  stopPolling?.();
  coupon = null;
  live.clear();
  for (const dialog of ["#top-up-dialog", "#archive-dialog"]) $(dialog).close();
  for (const part of ["#coupon", "#live-problem", "#action-problem"]) $(part).hidden = true;
  document.title = "coupond";
}

function showStats(stats) {
  const first = !coupon;
  if (first) {
    coupon = stats.coupon;
    lookup.reset(coupon.id);
    showTerms();
    $("#coupon").hidden = false;
  }
  showProblem($("#live-problem"), null);
  $("#charts").classList.remove("stale");
  show(stats.coupon);
  live.record(stats);
  if (first) $("#name").focus();
}

function showFailure(error) {
  showProblem($("#live-problem"), error);
  $("#charts").classList.add("stale");
  if (error.code === "COUPON_NOT_FOUND") stopPolling();
}

// show passes over an answer that another coupon or a later edit has overtaken.
function show(latest) {
  if (latest.id !== coupon?.id || latest.version < coupon.version) return;
  const edited = latest.version > coupon.version;
  coupon = latest;
  if (edited) showTerms();
  document.title = `${coupon.name} · coupond`;
  setText($("#name"), coupon.name);
  setBadge($("#state"), coupon.state);
  setText($("#summary"), [`#${coupon.id}`, `${count(coupon.issued_quantity)} issued`, countdown()].filter(Boolean).join(" · "));
  setText($("#pause"), coupon.paused ? "Resume" : "Pause");
  for (const button of ["#pause", "#top-up", "#archive"]) $(button).disabled = coupon.state === "archived";
  list.update(coupon);
}

// countdown goes by the server's clock, which is the one that opens the gate.
function countdown() {
  const until = (instant) => duration(Math.ceil((new Date(instant) - new Date(coupon.server_time)) / 1000) * 1000);
  if (coupon.state === "scheduled") return `${coupon.paused ? "paused, " : ""}starts in ${until(coupon.starts_at)}`;
  return coupon.state === "open" && coupon.ends_at ? `ends in ${until(coupon.ends_at)}` : "";
}

function showTerms() {
  const days = coupon.validity_days;
  $("#terms").replaceChildren(...facts({
    "Key": coupon.key,
    "Access": coupon.access,
    "Claims start": localTime(coupon.starts_at) || "At once",
    "Claims end": localTime(coupon.ends_at) || "Never",
    "A win is valid": days ? `For ${count(days)} ${days === 1 ? "day" : "days"}` : !coupon.valid_until && "For ever",
    "Valid until": localTime(coupon.valid_until),
    "Metadata": Object.keys(coupon.metadata ?? {}).length > 0 && html("pre", {}, JSON.stringify(coupon.metadata, null, 2)),
  }));
}

const onPress = (button, action) => button.addEventListener("click", () => act(button, $("#action-problem"), action));

// Pausing takes no If-Match: in an emergency it must not lose to somebody's rename.
onPress($("#pause"), async () => show(await call("PATCH", couponPath(coupon.id), { body: { paused: !coupon.paused } })));

onPress($("#export"), async () => {
  const { id } = coupon;
  const url = URL.createObjectURL(await download(couponPath(id, "/issuances?format=csv")));
  html("a", { href: url, download: `coupon-${id}-issuances.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(url), keepExportMs);
});

// A top-up adds to the total that the operator was shown, and fails if that is no
// longer the coupon's. So two operators, or one who tries twice, never add twice.
let basis;
const more = $("#top-up-dialog input");

function showNewTotal() {
  const total = basis.total_quantity;
  setText($("#new-total"), more.valueAsNumber > 0
    ? `The total goes from ${count(total)} to ${count(total + more.valueAsNumber)}.`
    : `The total is ${count(total)} now.`);
}

function baseOn(shown) {
  basis = shown;
  showNewTotal();
}

const openTopUp = formDialog($("#top-up-dialog"), async () => {
  const body = { total_quantity: basis.total_quantity + more.valueAsNumber };
  try {
    show(await call("PATCH", couponPath(basis.id), { body, version: basis.version }));
  } catch (error) {
    if (error.code !== "VERSION_MISMATCH") throw error;
    baseOn((await call("GET", couponPath(basis.id, "/stats"))).coupon);
    throw new Refusal(`The coupon has changed, and its total is now ${count(basis.total_quantity)}. Check before you add more.`, error.code);
  }
});
more.addEventListener("input", showNewTotal);
$("#top-up").addEventListener("click", () => {
  more.value = "";
  baseOn(coupon);
  openTopUp();
});

const openArchive = formDialog($("#archive-dialog"), async () => show(await call("POST", couponPath(coupon.id, "/archive"))));
$("#archive").addEventListener("click", () => {
  setText($("#archive-name"), coupon.name);
  openArchive();
});
