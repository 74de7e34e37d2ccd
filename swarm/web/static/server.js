// Talking to `swarm web`. Addresses are relative, so they carry the token.

async function ask(path, options) {
  let response;
  try {
    response = await fetch(`api/${path}`, options);
  } catch {
    throw new Error("The server does not answer. Run `swarm web` again, and open the address that it prints.");
  }
  if (response.ok) return response.json();
  const { error, cure } = await response.json().catch(() => ({ error: response.statusText, cure: "" }));
  throw new Error(`${error} ${cure}`);
}

export const get = (path) => ask(path);

/** A change that succeeds is announced, so that the page shows it at once. */
export async function post(path, fields = {}) {
  const headers = { "Content-Type": "application/json" };
  const answer = await ask(path, { method: "POST", headers, body: JSON.stringify(fields) });
  dispatchEvent(new Event("boardchange"));
  return answer;
}

/** Calls `look` every second while the page is in view, and less often if it is slow. Gives a way to look now. */
export function keepLooking(look) {
  let timer;
  async function now() {
    clearTimeout(timer);
    const began = performance.now();
    try {
      await look();
    } finally {
      clearTimeout(timer); // of a look that overlapped this one
      if (!document.hidden) timer = setTimeout(now, Math.max(1000, 3 * (performance.now() - began)));
    }
  }
  document.addEventListener("visibilitychange", () => document.hidden || now());
  addEventListener("boardchange", now);
  now();
  return now;
}
