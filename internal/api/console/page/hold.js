// Says, above every view, when the deployment is on hold and why.

import { $, setText } from "./dom.js";
import { poll } from "./poll.js";

const periodMs = 2000;

// /readyz needs no key, and has a body whatever its status.
const ask = async () => (await fetch("readyz", { cache: "no-store", signal: AbortSignal.timeout(periodMs) })).json();

function show(health) {
  $("#hold").hidden = !health.hold;
  setText($("#hold-reason"), health.hold_reason ?? "");
  setText($("#hold-command"), `coupond resume ${health.hold ?? ""}`);
}

// The views report a server that does not answer.
poll(periodMs, ask, show, () => {});
