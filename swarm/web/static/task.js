// The panel that shows one task, over the page.
import { draw, h } from "./dom.js";
import { checks, conversation, diff, reports } from "./evidence.js";
import { cancelTask, retryTask, sendMail } from "./forms.js";
import { chosen, link, place, tabs, taskLink } from "./place.js";
import { get, keepLooking } from "./server.js";
import { count, dollars, standing, tone } from "./words.js";

const TABS = {
  about: { title: "About" },
  diff: { title: "Diff", view: diff },
  logs: { title: "Conversation", view: conversation },
  reports: { title: "Reports", view: reports },
  checks: { title: "Checks", view: checks },
};
const dialog = document.getElementById("task");
const close = () => (location.hash = link({ task: null, tab: null }));
let openerId; // the browser returns the focus to the element itself, but a card is made anew when it changes column

export function followTheOpenTask() {
  addEventListener("hashchange", keepLooking(look));
  dialog.addEventListener("cancel", close); // Escape
  dialog.addEventListener("close", () => document.getElementById(openerId)?.focus());
  dialog.addEventListener("mousedown", (event) => event.target === dialog && close()); // on the backdrop
}

async function look() {
  const [id, here] = [place().task, location.hash];
  if (!id) return dialog.close();
  const content = await fetched(id, chosen("tab", TABS)).catch((error) => [heading(id), trouble(error)]);
  if (location.hash !== here) return; // the user has moved on
  draw(dialog, h("article", {}, content));
  if (dialog.open) return;
  openerId = document.activeElement.id;
  dialog.showModal();
}

async function fetched(id, tab) {
  const path = `tasks/${encodeURIComponent(id)}`;
  const { view } = TABS[tab];
  const [task, evidence] = await Promise.all([get(path), view && get(`${path}/${tab}`).then(view, trouble)]);
  return [
    heading(task.title, task),
    tabs("tab", TABS, "Parts of the task"),
    h("div", { key: `${id} ${tab}`, class: "content", tabindex: 0 }, evidence ?? about(task)),
  ];
}

const trouble = (error) => h("p", { class: "problem", role: "alert" }, error.message);

function heading(title, task) {
  const marked = task && { ...task, stuck: task.held || task.state === "failed" };
  return h("header", {},
    task && h("span", { class: "id" }, task.id),
    task && h("span", { class: `badge ${tone(marked)}` }, standing(marked)),
    h("div", { class: "actions" },
      task && actions(task),
      h("button", { key: "close", onclick: close, autofocus: true }, "Close"),
    ),
    h("h2", { id: "task-title" }, title),
    task?.reason && h("p", { class: "soft prose" }, task.reason),
  );
}

function actions({ id, state }) {
  const unfinished = !["completed", "cancelled"].includes(state);
  return [
    unfinished && h("button", { onclick: () => sendMail(id) }, "Send mail"),
    !["completed", "in_progress"].includes(state) && h("button", { onclick: () => retryTask(id) }, "Retry"),
    unfinished && h("button", { onclick: () => cancelTask(id) }, "Cancel task"),
  ];
}

function about(task) {
  const code = (text) => text && h("code", {}, text);
  const facts = {
    Next: code(task.next),
    Teammate: task.owner,
    After: task.after.length > 0 && task.after.map((id) => [taskLink(id), " "]),
    Accept: code(task.accept),
    Files: code(task.files.join(", ")),
    Role: task.role,
    Branch: code(task.branch),
    Landed: task.commit && [code(task.commit), task.unchecked && " (unchecked)"],
    Cost: `${dollars(task.cost_usd)}, ${count(task.calls, "model call")}`,
    Lost: task.attempts > 0 && count(task.attempts, "attempt"),
  };
  const texts = {
    Task: task.body,
    "Approved plan": task.plan,
    Summary: task.summary,
    "Existing tests changed": task.changed_tests.join("\n"),
    "Tests dropped": task.dropped_tests.join("\n"),
  };
  const given = (table) => Object.entries(table).filter(([, value]) => value);
  return [
    h("dl", {}, given(facts).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)])),
    given(texts).map(([name, text]) =>
      h("section", { key: name }, h("h3", {}, name), h("p", { class: "prose" }, text))),
  ];
}
