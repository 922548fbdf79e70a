// The form for a new coupon. The server checks the rules, and its refusal is shown.

import { call, parseJSON, Refusal } from "./api.js";
import { $, formDialog, setText } from "./dom.js";
import { localTime, zone } from "./format.js";
import * as list from "./list.js";
import { go } from "./route.js";

const dialog = $("#create-dialog");

// A date and time without an offset is read in the browser's zone.
const instant = (field) => (field.value ? new Date(field.value).toISOString() : undefined);
const number = (field) => (field.value ? field.valueAsNumber : undefined);

function metadata(field) {
  try {
    return field.value.trim() ? parseJSON(field.value) : undefined;
  } catch (error) {
    throw new Refusal(`Metadata must be JSON: ${error.message}`);
  }
}

const openDialog = formDialog(dialog, async (fields) => {
  const coupon = await call("POST", "coupons", {
    body: {
      name: fields.name.value,
      key: fields.key.value.trim() || undefined,
      total_quantity: number(fields.total_quantity),
      access: fields.access.value,
      starts_at: instant(fields.starts_at),
      ends_at: instant(fields.ends_at),
      validity_days: number(fields.validity_days),
      valid_until: instant(fields.valid_until),
      paused: fields.paused.checked,
      metadata: metadata(fields.metadata),
    },
  });
  list.start();
  go(coupon.id);
});

// Each time is read back with the offset that holds on its own day, since daylight
// saving may begin or end before the drop.
function readBackTimes() {
  for (const hint of dialog.querySelectorAll("[data-empty]")) {
    setText(hint, localTime(hint.previousElementSibling.value) || hint.dataset.empty);
  }
}

setText($("#zone"), zone);
dialog.addEventListener("input", readBackTimes);
$("#new").addEventListener("click", () => {
  readBackTimes();
  openDialog();
});
