// The dependency graph: each task stands to the right of all that it waits for.
import { h } from "./dom.js";
import { link } from "./place.js";
import { standing, tone } from "./words.js";

const [WIDTH, HEIGHT, COLUMN, ROW] = [230, 54, 290, 68]; // a box, and the grid that boxes stand on, in pixels

export function graph({ tasks }) {
  const shown = new Set(tasks.map((task) => task.id));
  const edges = tasks.flatMap((task) => task.after.filter((id) => shown.has(id)).map((id) => [id, task.id]));
  const linked = new Set(edges.flat());
  const joined = tasks.filter((task) => linked.has(task.id));
  const alone = tasks.filter((task) => !linked.has(task.id));
  return h("div", { key: "graph", class: "panel canvas" },
    joined.length > 0 && drawing(joined, edges),
    alone.length > 0 && h("div", { class: "alone" },
      h("h2", { class: "soft" }, "With no dependencies"),
      alone.map((task) => box(task, `height:${HEIGHT}px`)),
    ),
  );
}

function drawing(tasks, edges) {
  const spots = layOut(tasks.map((task) => task.id), edges);
  const tones = new Map(tasks.map((task) => [task.id, tone(task)]));
  const furthest = (axis) => Math.max(...[...spots.values()].map((spot) => spot[axis]));
  const curve = ([from, to]) => h("path", { class: tones.get(from), d: between(spots.get(from), spots.get(to)) });
  const placed = ({ x, y }) => `left:${x}px;top:${y}px;width:${WIDTH}px;height:${HEIGHT}px`;
  return h("div", { class: "graph" },
    h("svg", { width: furthest("x") + WIDTH, height: furthest("y") + HEIGHT, "aria-hidden": "true" }, edges.map(curve)),
    tasks.map((task) => box(task, placed(spots.get(task.id)))),
  );
}

function box(task, style) {
  const title = task.after.length ? `${task.title} (after ${task.after.join(", ")})` : task.title;
  return h("a", { key: task.id, class: `box ${tone(task)}`, href: link({ task: task.id }), style, title },
    h("span", { class: "id" }, task.id, h("span", {}, standing(task))),
    h("strong", {}, task.title),
  );
}

/** A curve with an arrowhead. It bends in the first gap, and passes any further columns between their rows. */
function between(from, to) {
  const [left, right, bend] = [from.x + WIDTH, to.x - 2, (COLUMN - WIDTH) / 2];
  const [start, end] = [from.y + HEIGHT / 2, to.y + HEIGHT / 2];
  const turn = (x, y1, y2) => `C${x - bend} ${y1} ${x - bend} ${y2} ${x} ${y2}`;
  const gutter = Math.max(from.y, to.y, ROW) - (ROW - HEIGHT) / 2;
  const way = to.x - from.x > COLUMN
    ? `${turn(from.x + COLUMN, start, gutter)} H${to.x - 2 * bend} ${turn(right, gutter, end)}`
    : turn(right, start, end);
  return `M${left} ${start} ${way} m-5 -4 l5 4 l-5 4`;
}

const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / (numbers.length || 1);

/** Column by column. A task goes level with those that it waits for, or into the first free row below. */
function layOut(ids, edges) {
  const earlier = new Map(ids.map((id) => [id, []]));
  const later = new Map(ids.map((id) => [id, []]));
  for (const [from, to] of edges) {
    earlier.get(to).push(from);
    later.get(from).push(to);
  }
  const spots = new Map();
  const level = (id) => mean(earlier.get(id).map((each) => spots.get(each).y));
  let column = ids.filter((id) => !earlier.get(id).length);
  for (let x = 0; column.length; x += COLUMN) {
    let free = 0;
    for (const id of column.toSorted((a, b) => level(a) - level(b))) {
      const y = Math.max(free, Math.floor(level(id) / ROW) * ROW);
      spots.set(id, { x, y });
      free = y + ROW;
    }
    const next = new Set(column.flatMap((id) => later.get(id)));
    column = [...next].filter((id) => earlier.get(id).every((each) => spots.has(each)));
  }
  return spots;
}
