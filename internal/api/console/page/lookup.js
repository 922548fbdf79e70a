// One user's issuance of the coupon on show, and what has happened to it.

import { call, couponPath, query } from "./api.js";
import { $, act, facts, html, onSubmit, setBadge, showProblem } from "./dom.js";
import { count, localTime, words } from "./format.js";

const form = $("#lookup form");
const problem = $("#lookup .problem");
const moreButton = $("#more-history");

// What is being looked up. An answer counts only while its search is this one.
let search = {};

export function reset(couponID) {
  form.reset();
  showProblem(problem, null);
  begin({ couponID });
}

function begin(next) {
  search = next;
  $("#holding").replaceChildren();
  $("#history").replaceChildren();
  moreButton.hidden = true;
  return search;
}

onSubmit(form, async (fields) => {
  // No ID starts or ends with a space, but a pasted one often does.
  const mine = begin({ couponID: search.couponID, user: fields.user.value.trim() });
  const holding = await call("GET", `wallet/${mine.couponID}`, { user: mine.user }).catch((error) => {
    if (error.code !== "NOT_ISSUED") throw error;
  });
  if (mine !== search) return;
  $("#holding").append(holding ? describe(holding) : html("p", {}, html("bdi", {}, mine.user), " has not won this coupon."));
  await addHistory(mine);
});

const describe = (holding) => html("dl", {}, ...facts({
  "User": html("bdi", {}, holding.user_id),
  "Status": setBadge(html("span", { class: "badge" }), holding.status),
  "Serial": count(holding.serial),
  "Issued": localTime(holding.issued_at),
  "Expires": localTime(holding.expires_at) || "Never",
  "Order": holding.order_id,
  "Redeemed": localTime(holding.redeemed_at),
}));

async function addHistory(mine) {
  const page = await call("GET", couponPath(mine.couponID, `/history${query({ user_id: mine.user, cursor: mine.cursor })}`));
  if (mine !== search) return;
  mine.cursor = page.next_cursor;
  moreButton.hidden = !mine.cursor;
  $("#history").append(...page.items.map((event) => html("li", {},
    html("span", {}, html("b", {}, words(event.action)), " ", html("bdi", {}, event.order_id || event.reason || "")),
    html("small", {}, localTime(event.at)))));
}

moreButton.addEventListener("click", () => act(moreButton, problem, () => addHistory(search)));
