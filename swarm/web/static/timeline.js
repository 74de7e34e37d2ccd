// The lead, the teammates and the queue over time. The time between runs is left out.
import { h } from "./dom.js";
import { link } from "./place.js";
import { count, duration } from "./words.js";

const KINDS = {
  work: "on a task",
  lead: "lead",
  plan: "plan waits",
  passed: "check passed",
  failed: "check failed",
  queued: "in the queue",
  landed: "landed",
};

export function timeline({ report, tasks }) {
  const { seconds, runs, parallelism } = report;
  if (!seconds) return h("p", { class: "panel empty" }, "The timeline begins with the first run.");
  const titles = new Map(tasks.map((task) => [task.id, task.title]));
  const isShown = ({ task }) => !task || titles.has(task);
  const lane = ({ name, bars }) => h("div", { key: name, class: "lane" },
    h("span", {}, name),
    h("div", { class: "track" }, bars.filter(isShown).map((each) => bar(each, titles, seconds))),
  );
  const ticks = [0, 1, 2, 3, 4].map((step) => h("span", {}, duration((seconds * step) / 4)));
  const legend = Object.entries(KINDS).map(([kind, name]) => h("span", {}, h("i", { class: `is-${kind}` }), name));
  return h("div", { key: "timeline", class: "panel" },
    h("p", { class: "soft caption" },
      `${count(runs.length, "run")} · ${count(parallelism.peak, "task")} at once at most, `,
      `${parallelism.average.toFixed(1)} on average`,
    ),
    h("div", { class: "canvas" }, h("div", { class: "timeline" },
      h("div", { class: "lane axis" }, h("span", {}), h("div", {}, ticks)),
      report.timeline.map(lane),
    )),
    h("p", { class: "legend" }, legend),
  );
}

function bar({ kind, by, task, start, end }, titles, seconds) {
  const style = `left:${(100 * start) / seconds}%;width:${(100 * (end - start)) / seconds}%`;
  const what = `${by}: ${KINDS[kind] ?? "present"}${kind === "landed" ? "" : `, ${duration(end - start)}`}`;
  const properties = { class: `bar is-${kind}`, style, title: task ? `${task} ${titles.get(task)}\n${what}` : what };
  if (kind !== "work") return h("span", properties);
  return h("a", { ...properties, key: `${task} ${start}`, href: link({ task }) }, task.replace("TASK-", ""));
}
