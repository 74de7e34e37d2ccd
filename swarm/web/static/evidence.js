// What a task has to show: its diff, its conversation, its reports and the output of its checks.
import { h } from "./dom.js";
import { clock, count, duration } from "./words.js";

const SPEAKERS = { user: "swarm", assistant: "model", thinking: "thinks", call: "calls", restart: "…" };
const CHECKED_ON = { branch: "its branch", base: "its base, to compare", queue: "in the merge queue" };
const LINE_KINDS = { "+": "added", "-": "removed", "@": "hunk" };
const COLOUR_CODES = /\x1b\[[0-9;]*[A-Za-z]/g;
const [FOLD_LINES, FOLD_CHARACTERS] = [12, 1200];

const empty = (text) => h("p", { class: "empty" }, text);

const sheet = (key, heading, content) =>
  h("details", { key, open: true, class: "sheet" }, h("summary", {}, heading), content);

export function diff({ diff: text }) {
  return text ? text.split(/(?<=\n)(?=diff --git )/).map(file) : empty("It has no saved changes.");
}

function file(text, position) {
  const [header, ...lines] = text.replace(/\n$/, "").split("\n");
  const name = header.replace(/^diff --git (?:a\/(.*) b\/\1$)?/, "$1");
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  const [opening, changes] = firstHunk < 0 ? [lines, []] : [lines.slice(0, firstHunk), lines.slice(firstHunk)];
  const remarks = opening.filter((line) => !/^(index|---|\+\+\+) /.test(line));
  const tally = (sign) =>
    h("span", { class: LINE_KINDS[sign] }, ` ${sign}${changes.filter((line) => line[0] === sign).length}`);
  const heading = [h("code", {}, name), tally("+"), tally("-")];
  return sheet(position, heading, h("pre", { class: "diff" }, blocks([...remarks, ...changes])));
}

/** Neighbouring lines of one kind share an element, which keeps a long diff quick. */
function blocks(lines) {
  const found = [];
  for (const line of lines) {
    const kind = LINE_KINDS[line[0]] ?? "same";
    if (found.at(-1)?.kind !== kind) found.push({ kind, text: "" });
    found.at(-1).text += `${line}\n`;
  }
  return found.map(({ kind, text }) => h("span", { class: kind }, text));
}

export function conversation({ entries, left_out: leftOut }) {
  if (!entries.length) return empty("Nothing has been said yet.");
  return [
    leftOut > 0 && empty(`${count(leftOut, "earlier turn")} can be read with swarm logs.`),
    entries.map((entry, position) => turn(entry, leftOut + position)),
  ];
}

function turn({ at, conversation: whose, kind, text }, key) {
  const plain = text.replace(COLOUR_CODES, "").trim();
  const lines = plain.split("\n");
  const long = kind !== "assistant" && (lines.length > FOLD_LINES || plain.length > FOLD_CHARACTERS);
  const subagent = whose.startsWith("S-") && h("small", {}, whose);
  const summary = h("summary", {}, `${lines[0].slice(0, 80)} … (${count(lines.length, "line")})`);
  return h("div", { key, class: `turn by-${kind}` },
    h("span", { class: "soft", title: clock(at) }, SPEAKERS[kind] ?? kind, subagent),
    long ? h("details", {}, summary, h("p", { class: "prose" }, plain)) : h("p", { class: "prose" }, plain),
  );
}

export function reports(found) {
  if (!found.length) return empty("It has written no reports.");
  return found.map(({ name, text }) => sheet(name, h("code", {}, name), h("pre", {}, text)));
}

export function checks(found) {
  if (!found.length) return empty("No check has run on it yet.");
  return found.toReversed().map(({ at, command, on, green, seconds, output }) =>
    sheet(`${at} ${command}`, [
      h("span", { class: `badge ${green ? "completed" : "stuck"}` }, green ? "passed" : "failed"),
      h("code", {}, ` ${command} `),
      h("span", { class: "soft" }, `${CHECKED_ON[on]} · ${duration(seconds)} · ${clock(at)}`),
    ], h("pre", {}, output.replace(COLOUR_CODES, "") || "(no output)")));
}
