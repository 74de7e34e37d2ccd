// The tasks as cards, in a column for each state.
import { h } from "./dom.js";
import { link } from "./place.js";
import { ago, dollars, tone } from "./words.js";

const COLUMNS = {
  stuck: "Stuck",
  pending: "Waiting",
  in_progress: "In progress",
  submitted: "Merge queue",
  completed: "Landed",
  cancelled: "Cancelled",
};

export function board({ status, tasks }) {
  const owners = new Map(status.teammates.map((teammate) => [teammate.task, teammate.name]));
  const latestFirst = tasks.toSorted((a, b) => (b.completed_at ?? 0) - (a.completed_at ?? 0));
  const columns = Object.entries(COLUMNS).map(([name, title]) => {
    const cards = latestFirst.filter((task) => tone(task) === name).map((task) => card(task, owners.get(task.id)));
    if (name === "cancelled" && !cards.length) return null;
    return h("section", { class: `column ${name}`, "aria-label": title },
      h("h2", {}, title, h("span", { class: "soft" }, cards.length)),
      h("div", { class: "cards" }, cards),
    );
  });
  return h("div", { key: "board", class: "board", onkeydown: moveFocus }, columns);
}

function card(task, owner) {
  const asides = [owner, task.commit?.slice(0, 8), task.completed_at && ago(task.completed_at), task.reason];
  const flags = [
    task.unchecked && "unchecked",
    task.changed_tests.length > 0 && "changed tests",
    task.dropped_tests.length > 0 && "dropped tests",
  ];
  const cost = task.cost_usd === null ? "cost unknown" : task.cost_usd > 0 && dollars(task.cost_usd);
  return h("a", { key: task.id, id: `card-${task.id}`, class: "card", href: link({ task: task.id }) },
    h("span", { class: "id" }, task.id, h("span", {}, cost)),
    h("strong", {}, task.title),
    h("span", { class: "soft" }, asides.filter(Boolean).join(" · ")),
    task.commit && flags.map((flag) => flag && h("span", { class: "badge asking" }, flag)),
  );
}

/** The arrow keys go from card to card, so that a long column need not be tabbed through. */
function moveFocus(event) {
  const from = event.target.closest(".card");
  if (!from || event.altKey || event.metaKey) return;
  const tops = [...event.currentTarget.querySelectorAll(".card:first-child")];
  const column = tops.indexOf(from.parentNode.firstChild);
  const to = {
    ArrowUp: from.previousSibling,
    ArrowDown: from.nextSibling,
    ArrowLeft: tops[column - 1],
    ArrowRight: tops[column + 1],
  }[event.key];
  if (to) {
    event.preventDefault();
    to.focus();
  }
}
