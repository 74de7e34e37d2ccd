// The top of the page: what needs the user, what landed, what is stuck, what it cost, and who is at work.
import { h } from "./dom.js";
import { addTask, retryTask, sendMail, verdictForm } from "./forms.js";
import { taskLink } from "./place.js";
import { count, dollars, duration, standing } from "./words.js";

const PROGRESS = ["completed", "submitted", "in_progress"];

export function header(status) {
  const readers = ["lead", ...(status?.teammates ?? []).map((teammate) => teammate.name)];
  return h("header", {},
    h("h1", {}, h("img", { src: "static/icon.svg", alt: "" }), "swarm"),
    status && runLine(status),
    h("div", { key: "actions", class: "actions" },
      h("a", { class: "button", href: "report.html" }, "Report"),
      h("button", { onclick: () => sendMail("lead", readers) }, "Send mail"),
      h("button", { onclick: addTask, class: "primary" }, "Add task"),
    ),
  );
}

function runLine({ running, run, target }) {
  const state = running ? `running for ${duration(Date.now() / 1000 - run.started)}` : "not running";
  return [
    h("span", { class: `badge ${running ? "in_progress" : "pending"}` }, state),
    target && h("span", { class: "soft" }, "lands on ", h("code", {}, target)),
    run && !run.check && h("span", { class: "badge asking" }, "no check"),
    run && !run.sandbox && h("span", { class: "badge asking" }, "no sandbox"),
    run?.waiting && h("span", { class: "soft" }, `Waiting: ${run.waiting}`),
  ];
}

export function tiles(status, report, needCount) {
  const having = (state) => report.tasks.filter((task) => task.state === state).length;
  const stuck = report.tasks.filter((task) => task.stuck).length;
  const total = report.tasks.length - having("cancelled");
  const failed = having("failed");
  const stuckNote = stuck ? `${failed} failed, ${stuck - failed} held up` : "Nothing is in the way";
  return h("div", { class: "tiles" },
    tile("Landed", "completed", [having("completed"), " ", h("small", {}, `of ${total}`)],
      h("div", { class: "meter" }, PROGRESS.map((state) =>
        h("i", { class: state, style: `width:${(100 * having(state)) / (total || 1)}%` })))),
    tile("Stuck", stuck && "stuck", stuck, note(stuckNote)),
    tile("Cost", "", dollars(report.cost_usd), note(budgetNote(status, report))),
    tile("Needs you", needCount && "asking", needCount, note(needCount ? "Listed below" : "Nothing waits for you")),
  );
}

const note = (text) => h("p", { class: "soft" }, text);

function tile(title, tone, figure, below) {
  return h("div", { class: `tile panel ${tone || ""}` },
    h("h2", {}, title), h("p", { class: "figure" }, figure), below,
  );
}

function budgetNote({ run, running }, report) {
  if (!run?.budget_usd) return count(report.calls, "model call");
  return `${running ? "This" : "Last"} run: ${dollars(run.cost_usd)} of ${dollars(run.budget_usd)}`;
}

/** One row for each thing that only the user can move. */
export function needs(status, report) {
  const tasks = new Map(report.tasks.map((task) => [task.id, task]));
  const plans = status.requests.filter(({ state, to }) => state === "pending" && to === "user");
  // A task that only waits for a failed one moves when that one does.
  const behindAnother = (task) => task.after.some((id) => tasks.get(id).stuck);
  return [
    ...plans.map((plan) => planRow(plan, tasks.get(plan.task))),
    ...startRows(status, report),
    ...status.messages.map(messageRow),
    ...report.tasks.filter((task) => task.stuck && !behindAnother(task)).map(stuckRow),
  ];
}

function row(key, tone, label, what, action) {
  return h("li", { key }, h("span", { class: `badge ${tone}` }, label), h("div", {}, what), action);
}

const named = (task) => [taskLink(task.id), " ", h("strong", {}, task.title)];

function planRow(plan, task) {
  return row(plan.id, "asking", "plan", [
    h("p", {}, named(task), h("span", { class: "soft" }, ` · ${plan.from}`)),
    h("p", { class: "prose plan", tabindex: 0 }, plan.text),
    verdictForm(plan.id),
  ]);
}

function stuckRow(task) {
  const failed = task.state === "failed";
  return row(task.id, "stuck", standing(task), [
    h("p", {}, named(task)),
    h("p", { class: "soft" }, task.reason, !failed && task.next && [". Next: ", h("code", {}, task.next)]),
  ], failed && h("button", { onclick: () => retryTask(task.id), "aria-label": `Retry ${task.id}` }, "Retry"));
}

function messageRow(message, position) {
  const what = [h("strong", {}, `From ${message.from}`), h("p", { class: "prose" }, message.text)];
  const reply = message.from !== "swarm" && h("button", { onclick: () => sendMail(message.from) }, "Reply");
  return row(`message ${position}`, "asking", "mail", what, reply);
}

function startRows(status, report) {
  const ready = report.tasks.filter((task) => ["pending", "submitted"].includes(task.state) && !task.stuck);
  if (status.running || !(ready.length || status.unplanned.length)) return [];
  const left = ready.length ? count(ready.length, "task") : "a goal";
  const command = h("code", {}, status.run?.resume ?? "swarm start");
  return [row("start", "asking", "start", [
    h("p", {}, h("strong", {}, `No run is going, with ${left} left.`), " Type ", command, "."),
    status.run?.halted && h("p", { class: "soft prose" }, status.run.halted),
  ])];
}

export function team({ lead, teammates }) {
  const members = lead ? [lead, ...teammates] : teammates;
  return members.length > 0 && h("ul", { class: "team", "aria-label": "Team" }, members.map(member));
}

function member({ name, state, task, doing, detail, since, silent }) {
  const tone = silent ? "stuck" : { working: "in_progress", waiting: "asking" }[state] ?? "pending";
  const what = doing === "tool" && detail ? detail.replace(/^(.{28}).{2,}$/su, "$1…") : doing;
  const action = [silent && "silent", what, duration(Date.now() / 1000 - since)].filter(Boolean).join(" · ");
  return h("li", { key: name, class: tone, title: detail },
    h("strong", {}, name), task && taskLink(task), h("span", { class: "soft" }, action),
  );
}
