// The page: fetch the board, and draw it.
import { board } from "./board.js";
import { drawKeepingFocus, h } from "./dom.js";
import { graph } from "./graph.js";
import { header, needs, team, tiles } from "./overview.js";
import { chosen, tabs } from "./place.js";
import { get, keepLooking } from "./server.js";
import { followTheOpenTask } from "./task.js";
import { timeline } from "./timeline.js";

const VIEWS = {
  board: { title: "Board", view: board },
  graph: { title: "Graph", view: graph },
  timeline: { title: "Timeline", view: timeline },
};
let status, report, trouble;
let filter = "";

async function look() {
  try {
    // In this order, so that the report has every task that the status names.
    [status, report] = [await get("status"), await get("report")];
    trouble = null;
  } catch (error) {
    trouble = error.message;
  }
  show();
}

function show() {
  const rows = report ? needs(status, report) : [];
  document.title = rows.length ? `(${rows.length}) swarm` : "swarm";
  drawKeepingFocus(document.getElementById("page"),
    header(trouble ? null : status),
    trouble && h("p", { class: "panel problem", role: "alert" }, trouble),
    report && h("main", { class: trouble && "stale" },
      tiles(status, report, rows.length),
      rows.length > 0 && h("ul", { class: "panel needs", "aria-label": "Needs you" }, rows),
      team(status),
      h("div", { class: "toolbar" },
        tabs("view", VIEWS, "Views"),
        h("input", { id: "filter", type: "search", placeholder: "Filter  /", "aria-label": "Filter tasks", oninput }),
      ),
      chosenView(),
    ),
  );
}

function chosenView() {
  const tasks = report.tasks.filter((task) => `${task.id} ${task.title}`.toLowerCase().includes(filter));
  if (tasks.length) return VIEWS[chosen("view", VIEWS)].view({ status, report, tasks });
  const hint = ["There are no tasks yet. Add one above, or type ", h("code", {}, 'swarm start "a goal"'), "."];
  return h("p", { class: "panel empty" }, filter ? "No task matches." : hint);
}

function oninput(event) {
  filter = event.target.value.trim().toLowerCase();
  show();
}

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.closest("input, textarea, dialog")) {
    event.preventDefault();
    document.getElementById("filter")?.focus();
  }
});
addEventListener("hashchange", show);
keepLooking(look);
followTheOpenTask();
