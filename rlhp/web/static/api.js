// Requests to the run.

const TIMEOUT_MS = 20000;

export const sleep = (ms) => new Promise((done) => setTimeout(done, ms));

export function request(method, path, query = {}, body = undefined) {
  const search = new URLSearchParams(query).toString();
  return fetch(path + (search && `?${search}`), {
    method,
    headers: { "X-Requested-With": "rlhp", ...(body && { "Content-Type": "application/json" }) },
    keepalive: method !== "GET", // so that it is sent even as the tab closes
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
}

async function checked(...args) {
  const response = await request(...args);
  if (response.ok) return response;
  const reply = await response.json().catch(() => ({ error: response.statusText })); // another program may have the port
  throw Object.assign(new Error(reply.error), { status: response.status });
}

// The JSON at an address, or null for 204.
export async function get(path, query) {
  const response = await checked("GET", path, query);
  return response.status === 204 ? null : response.json();
}

export const post = (path, body) => checked("POST", path, {}, body);

export const getImage = async (path) => createImageBitmap(await (await checked("GET", path)).blob());

// Returns a function that starts `job` unless it is still going. A failure is left to the next
// call: the status line says why.
export function oneAtATime(job) {
  let busy = false;
  return async (...args) => {
    if (busy) return;
    busy = true;
    await job(...args).catch(() => {});
    busy = false;
  };
}
