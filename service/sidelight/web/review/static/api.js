// Calls to the JSON API with the browser's session, and the dialogs that both pages have.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

// Requests that no person made must not keep an idle screen signed in.
export const BACKGROUND = { "X-Sidelight-Background": "1" };
export const ask = (url) => call("GET", url, undefined, BACKGROUND);

export async function call(method, url, body, headers = {}) {
  const json = body !== undefined && !(body instanceof Blob);
  const response = await fetch(url, {
    method,
    body: json ? JSON.stringify(body) : body,
    headers: {
      "X-CSRFToken": $("meta[name=csrf-token]").content,
      ...headers,
      "Content-Type": json ? "application/json" : "application/octet-stream",
    },
  }).catch(() => {
    throw new Error("Sidelight can't be reached. Try again.");
  });
  // A large folder on a fast network can reach the limit on requests.
  if (response.status === 429 && body instanceof Blob) {
    await new Promise((resume) => setTimeout(resume, 1000 * (response.headers.get("Retry-After") ?? 10)));
    return call(method, url, body, headers);
  }
  if (response.status === 401) location.reload(); // Signed out: take the patient off the screen.
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error?.message ?? `Sidelight answered ${response.status}.`);
  return answer;
}

// Runs `work` again and again while the page is in view, never two at once.
export function poll(work, milliseconds = 1500) {
  setTimeout(async () => {
    if (!document.hidden) await work().catch(() => {});
    poll(work, milliseconds);
  }, milliseconds);
}

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();
  target.closest("[data-closes]")?.closest("dialog").close();
});
