// Calls to the workbench's server. Each carries the token from the printed address.

const token = new URLSearchParams(location.search).get("token");

export const address = (path) => `api/${path}?token=${encodeURIComponent(token)}`;

export async function call(path, body, method = body ? "POST" : "GET") {
  const response = await fetch(`api/${path}`, {
    method,
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Error("The workbench has stopped. Start it again: your work is saved.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Wraps a request so that an answer overtaken by a newer request is dropped.
export function latestOnly(request, show) {
  let newest = 0;
  return async (...values) => {
    const mine = ++newest;
    const answer = await request(...values);
    if (mine === newest) show(answer);
  };
}
