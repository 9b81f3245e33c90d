// Requests to the server. Paths are relative to the page, whose address holds the token.

/** A refused request. Its message is for the user. */
export class RequestError extends Error {
  isForUser = true;
}

export class ConnectionError extends RequestError {
  constructor() {
    super(
      "leafscout has stopped, so nothing more can be saved. Your earlier changes are kept: " +
        "start the viewer again to continue.",
    );
  }
}

async function sendRequest(path, options) {
  let response;
  let body;
  try {
    response = await fetch(`api/${path}`, options);
    body = await response.json();
  } catch {
    throw new ConnectionError();
  }
  if (!response.ok) {
    throw new RequestError(body.error);
  }
  return body;
}

export function getJson(path, query) {
  return sendRequest(query ? `${path}?${new URLSearchParams(query)}` : path);
}

export function postJson(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return sendRequest(path, { method: "POST", headers, body: JSON.stringify(body) });
}

export function postFile(path, file) {
  const body = new FormData();
  body.append("table", file);
  body.append("modified_ms", file.lastModified);
  return sendRequest(path, { method: "POST", body });
}
