// Signs the operator in, and shows the view that the address names.

import { call, key, session } from "./api.js";
import * as coupon from "./coupon.js";
import "./create.js";
import { $, onSubmit, showProblem } from "./dom.js";
import "./hold.js";
import * as list from "./list.js";
import { chosen } from "./route.js";

const form = $("#sign-in form");
const tryKey = () => call("GET", "coupons?limit=1");

function route() {
  if ($("#workspace").hidden) return;
  const ref = chosen();
  $("#workspace").classList.toggle("chosen", Boolean(ref));
  $("#welcome").hidden = Boolean(ref);
  if (ref) coupon.open(ref);
  else coupon.close();
}

function setSignedIn(signedIn) {
  $("#sign-in").hidden = signedIn;
  $("#workspace").hidden = $("#new").hidden = !signedIn;
  $("#sign-out").hidden = !key.get();
}

function enter() {
  setSignedIn(true);
  list.start();
  route();
}

function askForKey(refusal) {
  // Being refused is no news to someone who has given no key yet.
  showProblem($(".problem", form), key.get() || refusal?.code === "FORBIDDEN" ? refusal : null);
  key.forget();
  list.stop();
  coupon.close();
  $("#create-dialog").close();
  setSignedIn(false);
  form.elements.key.select();
}

onSubmit(form, async (fields) => {
  key.set(fields.key.value.trim());
  await tryKey();
  form.reset();
  enter();
});
$("#sign-out").addEventListener("click", () => {
  key.forget();
  // Loading afresh leaves nothing that the key has read in the page.
  location.reload();
});
session.addEventListener("refused", (event) => askForKey(event.detail));
addEventListener("hashchange", route);

// Embedded mode on a loopback address needs no key, so the first try may have none.
// Any other failure is for the list to show, and to outlast.
await tryKey().catch(() => {});
if ($("#sign-in").hidden) enter();
