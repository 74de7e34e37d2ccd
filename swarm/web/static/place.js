// Where the user is. It is kept in the address's fragment, so links, reloading and the back button work.
import { h } from "./dom.js";

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** The address of here with these parts changed. Null drops a part. */
export function link(changes) {
  const parts = Object.entries({ ...place(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(parts)}`;
}

export const taskLink = (id) => h("a", { class: "id", href: link({ task: id }) }, id);

/** The name of the choice that `part` of the address makes; the first, if it makes none. */
export function chosen(part, choices) {
  const name = place()[part];
  return Object.hasOwn(choices, name) ? name : Object.keys(choices)[0];
}

export function tabs(part, choices, label) {
  const tab = ([name, { title }]) =>
    h("a", { href: link({ [part]: name }), "aria-current": name === chosen(part, choices) && "page" }, title);
  return h("nav", { class: "tabs", "aria-label": label }, Object.entries(choices).map(tab));
}
