// Building blocks of the views. Strings only ever enter the page as text nodes.

import { Refusal } from "./api.js";
import { words } from "./format.js";

export const $ = (selector, root = document) => root.querySelector(selector);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// setText leaves equal text alone, which keeps a selection and a screen reader's peace.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setBadge(badge, state) {
  badge.dataset.state = state;
  setText(badge, words(state));
  return badge;
}

// facts returns the children of a <dl>, without the names that have no value.
export const facts = (values) =>
  Object.entries(values).flatMap(([name, value]) => (value ? [html("dt", {}, name), html("dd", {}, value)] : []));

// showProblem shows an error in a box, or hides the box if there is none.
export function showProblem(box, error) {
  box.hidden = !error;
  if (!error) return;
  const parts = error.code ? [html("code", {}, error.code), " ", error.message] : [error.message];
  if (html("p", {}, ...parts).textContent !== box.textContent) box.replaceChildren(...parts);
  if (!(error instanceof Refusal)) reportError(error);
}

// act runs one action of a control at a time, and shows its error in the box. It
// does not disable the control, which would throw the keyboard's focus away.
export async function act(control, box, action) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  showProblem(box, null);
  try {
    await action();
  } catch (error) {
    showProblem(box, error);
    box.scrollIntoView({ block: "nearest" });
  } finally {
    control.ariaBusy = null;
  }
}

export function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act(form, $(".problem", form.parentElement), () => action(form.elements));
  });
}

// formDialog closes the dialog once its action succeeds, and returns what opens it.
export function formDialog(dialog, action) {
  const form = $("form", dialog);
  onSubmit(form, async (fields) => {
    await action(fields);
    dialog.close();
    form.reset();
  });
  $("[data-close]", dialog).addEventListener("click", () => dialog.close());
  return () => {
    showProblem($(".problem", dialog), null);
    dialog.showModal();
  };
}
