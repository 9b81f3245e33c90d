// The HTTP client. Requests authenticate with a bearer token and never send cookies.

import { getLanguage } from "../i18n.js";
import { SECOND_MS } from "../time.js";

const BASE_TIMEOUT_SECONDS = 40;
const MIN_BYTES_PER_SECOND = 2000;

/** The status codes that the app distinguishes. */
export const HttpStatus = Object.freeze({
  NO_CONTENT: 204,
  NOT_MODIFIED: 304,
  BAD_REQUEST: 400,
  UNAUTHORIZED: 401,
  NOT_FOUND: 404,
  CONFLICT: 409,
  GONE: 410,
  CONTENT_TOO_LARGE: 413,
  TOO_MANY_REQUESTS: 429,
  INTERNAL_SERVER_ERROR: 500,
});

/** An error status or an invalid body. `detail` is set only if the service itself responded. */
class UnexpectedResponseError extends Error {
  constructor(response, json) {
    super(`Unexpected response from ${response.url}, with status ${response.status}.`);
    this.status = response.status;
    this.detail = typeof json?.detail === "string" ? json.detail : undefined;
    this.code = json?.code;
    this.values = json?.values;
    this.retryAfterSeconds = Number(response.headers.get("Retry-After")) || 0;
  }
}

/**
 * Send a request, as POST if it has `json` or `form`, and read the whole response.
 *
 * @param {string} url
 * @param {object} [options]
 * @param {string} [options.token] The account's bearer token.
 * @param {object} [options.json] A JSON body.
 * @param {FormData} [options.form] A multipart body.
 * @param {string} [options.etag] Sent as `If-None-Match`.
 * @param {number} [options.expectedBytes] The approximate transfer size; extends the timeout.
 * @param {AbortController} [options.abortController] Lets the caller cancel the request.
 * @returns {Promise<{ response: Response, body: Blob }>}
 */
export async function sendRequest(
  url,
  { token, json, form, etag, expectedBytes = 0, abortController = new AbortController() } = {},
) {
  const timeoutSeconds = BASE_TIMEOUT_SECONDS + expectedBytes / MIN_BYTES_PER_SECOND;
  const timer = setTimeout(() => abortController.abort(), timeoutSeconds * SECOND_MS);
  try {
    const response = await fetch(url, {
      method: json || form ? "POST" : "GET",
      body: json ? JSON.stringify(json) : form,
      headers: {
        "Accept-Language": getLanguage(),
        ...(token && { Authorization: `Bearer ${token}` }),
        ...(json && { "Content-Type": "application/json" }),
        ...(etag && { "If-None-Match": etag }),
      },
      credentials: "omit",
      cache: "no-store",
      redirect: "error",
      signal: abortController.signal,
    });
    return { response, body: await response.blob() };
  } finally {
    clearTimeout(timer);
  }
}

/**
 * Send a request and parse its response. The body is validated as well as the status, because a
 * captive portal also responds with 200.
 *
 * @param {string} url
 * @param {object} options As for `sendRequest`.
 * @param {(json: object) => unknown} isValidBody
 * @returns {Promise<{ json?: object, etag?: string }>} Empty if `options.etag` still matches.
 * @throws {UnexpectedResponseError}
 */
export async function requestJson(url, options, isValidBody) {
  const { response, body } = await sendRequest(url, options);
  if (response.status === HttpStatus.NOT_MODIFIED && options.etag) {
    return {};
  }
  const json = await body
    .text()
    .then(JSON.parse)
    .catch(() => undefined);
  if (!response.ok || !json || !isValidBody(json)) {
    throw new UnexpectedResponseError(response, json);
  }
  return { json, etag: response.headers.get("ETag") };
}

/** Return whether `error` means that the service, and not a proxy, rejected the token. */
export function isAuthenticationError(error) {
  return error.status === HttpStatus.UNAUTHORIZED && error.detail !== undefined;
}
