// Buttons, chips and pictures.

import { h } from "./dom.js";
import { icon } from "./icons.js";

export function button(label, symbol, onclick, properties = {}) {
  const all = { type: "button", onclick, "aria-label": label, ...properties };
  return h("button", all, symbol && icon(symbol), h("span", {}, label));
}

export function iconButton(label, symbol, onclick, properties = {}) {
  const all = { type: "button", onclick, title: label, "aria-label": label, ...properties };
  return h("button", all, icon(symbol));
}

/** The second click of a double click would land on whatever took this control's place. */
export const onFirstClick = (act) => (event) => (event.detail > 1 ? undefined : act());

export function chip(label, onremove) {
  const remove = onremove && iconButton(`Remove ${label}`, "cross", onFirstClick(onremove));
  return h("span", { class: "chip", title: label }, h("span", {}, label), remove);
}

/** A form's menu of `[value, label]`. */
export function chooser(name, options, chosen) {
  const option = ([value, label]) =>
    h("option", { value: `${value}`, selected: `${value}` === `${chosen}` }, label);
  return h("select", { name }, options.map(option));
}

export const checkbox = (label, properties) =>
  h("label", { class: "check" }, h("input", { type: "checkbox", ...properties }), label);

const RETRIES = 2;
const RETRY_MS = 2000;
const failures = new WeakMap();

function reload(image) {
  if (image.isConnected) image.setAttribute("src", image.getAttribute("src"));
}

function onerror({ target: image }) {
  const count = (failures.get(image) ?? 0) + 1;
  failures.set(image, count);
  image.toggleAttribute("data-failed", true);
  if (count <= RETRIES) setTimeout(() => reload(image), count * RETRY_MS);
}

/** An image that is hidden for as long as it fails to load. */
export function image(src, properties = {}) {
  const onload = ({ target }) => target.removeAttribute("data-failed");
  const usual = { key: src, alt: "", draggable: "false", decoding: "async", onload, onerror };
  return h("img", { ...usual, ...properties, src });
}

/** A picture that gives way to an icon when there is none, as for an imported code. */
export const picture = (src, fallback = "picture") => [src && image(src), icon(fallback)];

export function retryPictures() {
  document.querySelectorAll("img[data-failed]").forEach(reload);
}

export const troubles = (list, properties = {}) =>
  h(
    "ul",
    { class: "troubles", tabindex: 0, ...properties },
    list.map(({ name, reason, kind }) =>
      h("li", { class: kind }, h("b", {}, name), h("span", {}, reason)),
    ),
  );
