// All that the user can change, each through a small form.
import { draw, h } from "./dom.js";
import { post } from "./server.js";

const dialog = document.getElementById("form");
let toastTimer;

export function addTask() {
  open("Add a task", "Add", [
    field("Title", "input", { name: "title", required: true }),
    field("What to do", "textarea", { name: "body", rows: 6 }),
    field("After (ids of the tasks that it waits for)", "input", { name: "after", placeholder: "2, 5" }),
    field("Acceptance command", "input", { name: "accept", placeholder: "pytest tests/test_export.py" }),
  ], async ({ title, body, after, accept }) => {
    const task = await post("tasks", { title, body, after: after.match(/[^\s,]+/g) ?? [], accept: accept || null });
    return `${task.id} is added.`;
  });
}

export function sendMail(to, suggestions = []) {
  open("Send mail", "Send", [
    field("To (lead, a teammate or a task)", "input", { name: "to", value: to, list: "readers", required: true }),
    h("datalist", { id: "readers" }, suggestions.map((value) => h("option", { value }))),
    field("Message", "textarea", { name: "text", rows: 5, required: true, autofocus: true }),
  ], async (mail) => `Sent to ${(await post("mail", mail)).to}.`);
}

export function retryTask(id) {
  open(`Retry ${id}`, "Retry", [
    h("p", { class: "soft" }, "It keeps its work, and gets new calls, attempts and budget."),
    field("Note for its teammate", "textarea", { name: "note", rows: 4 }),
  ], async (fields) => {
    await post(`tasks/${id}/retry`, fields);
    return `${id} is retried.`;
  });
}

export function cancelTask(id) {
  open(`Cancel ${id}?`, "Cancel the task", [
    h("p", { class: "soft" }, "Work on it stops, and it does not land. Its branch is kept, so it can be retried."),
  ], async () => {
    await post(`tasks/${id}/cancel`);
    return `${id} is cancelled.`;
  });
}

/** This one stands in the page, under its plan. */
export function verdictForm(id) {
  const onsubmit = submitting(async ({ feedback, verdict }) => {
    await post(`requests/${id}`, { approve: verdict === "approved", feedback });
    return `${id} is ${verdict}.`;
  });
  const placeholder = "Feedback (a rejection needs it)";
  return h("form", { class: "verdict", onsubmit },
    h("textarea", { name: "feedback", rows: 1, placeholder, "aria-label": `Feedback on ${id}` }),
    h("button", { name: "verdict", value: "approved", class: "primary" }, "Approve"),
    h("button", { name: "verdict", value: "rejected" }, "Reject"),
    problem(),
  );
}

const field = (label, tag, properties) => h("label", {}, label, h(tag, { autocomplete: "off", ...properties }));

const problem = () => h("p", { class: "problem", role: "alert" });

function open(title, verb, fields, act) {
  const onsubmit = submitting(async (values) => {
    const news = await act(values);
    dialog.close();
    return news;
  });
  draw(dialog); // nothing of the last form stays
  draw(dialog, h("form", { onsubmit },
    h("h2", { id: "form-title" }, title),
    fields,
    problem(),
    h("div", { class: "actions" },
      h("button", { type: "button", onclick: () => dialog.close() }, "Close"),
      h("button", { class: "primary" }, verb),
    ),
  ));
  dialog.showModal();
}

/** `act` gets the form's values, and gives the news. If it is refused, the form says why and keeps its text. */
function submitting(act) {
  return async (event) => {
    event.preventDefault();
    const form = event.target;
    if (form.ariaBusy) return; // a double click adds one task
    form.ariaBusy = "true";
    try {
      toast(await act(Object.fromEntries(new FormData(form, event.submitter))));
    } catch (error) {
      form.querySelector(".problem").textContent = error.message;
    }
    form.ariaBusy = null;
  };
}

function toast(news) {
  const element = document.getElementById("toast");
  element.textContent = news;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), 4000);
}
