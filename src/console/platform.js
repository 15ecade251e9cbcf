// platform.js - the calls that the console makes to its node: platform services, and publishing.

import { decode, encode, parseXml } from "./contract.js";
import { withLabels } from "./descriptions.js";

const SOAP = "http://schemas.xmlsoap.org/soap/envelope/";

// A change may take the node 30 s, and a tail's poll 25 s.
const TIMEOUT_MS = 40_000;

/** The elements in which the node may name a flag of the command line. */
const ADVICE = "faultstring, Hint, Advice, LastError, State ~ Reason, Problem > Cause";

let token = "";
let onUnauthenticated = (/** @type {Fault} */ _fault) => {};

/** A refusal in the node's words. `field` is the element of the request that caused it, if any. */
export class Fault extends Error {
  /**
   * @param {string} reason
   * @param {string} field
   * @param {number} status Of HTTP, if it is the node's answer to a call.
   */
  constructor(reason, field = "", status = 0) {
    super(reason);
    this.field = field;
    this.status = status;
  }
}

/** The request may have reached the node, or it may not. */
export class NoAnswer extends Fault {
  static consequence = "No answer came, so it is not known whether this was done.";
}

/** @param {unknown} error */
export function reasonOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * @param {string} given
 * @param {(fault: Fault) => void} refused Is told when the node no longer takes it.
 */
export function useToken(given, refused = () => {}) {
  token = given;
  onUnauthenticated = refused;
}

/**
 * @param {string} path
 * @param {Record<string, string>} headers
 * @param {string} body
 * @param {AbortSignal} signal
 */
async function post(path, headers, body, signal = AbortSignal.timeout(TIMEOUT_MS)) {
  try {
    const response = await fetch(path, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}`, ...headers },
      body,
      credentials: "omit", // Or a 401 would make the browser ask for a password.
      signal,
    });
    return { response, text: await response.text() };
  } catch {
    throw new NoAnswer(signal.aborted ? "no answer came in time" : "the node cannot be reached");
  }
}

/**
 * @template {string} Operation
 * @param {Operation} operation
 * @param {Record<string, unknown>} request
 * @param {AbortSignal} [signal]
 */
export async function call(operation, request = {}, signal = undefined) {
  const envelope = `<s:Envelope xmlns:s="${SOAP}"><s:Body>${encode(operation, request)}</s:Body></s:Envelope>`;
  const sentWith = token;
  const { response, text } = await post(
    "soap/platform",
    { "Content-Type": "text/xml; charset=utf-8" },
    envelope,
    signal,
  );
  const answer = parseXml(text).getElementsByTagNameNS(SOAP, "Body")[0]?.firstElementChild;
  for (const advice of answer?.querySelectorAll(ADVICE) ?? [])
    advice.textContent = withLabels(advice.textContent ?? "", operation);
  if (response.ok && answer) return /** @type {SB.Answers[Operation]} */ (decode(answer));

  // A proxy has answered in place of the node, or the node has given up waiting for another.
  const isUnanswered = response.status === 504 || (!answer && response.status >= 500);
  const fault = new (isUnanswered ? NoAnswer : Fault)(
    answer?.querySelector("faultstring")?.textContent ??
      `the node answered with HTTP status ${response.status}`,
    answer?.querySelector("Field")?.textContent,
    response.status,
  );
  if (response.status === 401 && !request.At && sentWith === token) onUnauthenticated(fault);
  throw fault;
}

/**
 * @param {"offer" | "begin" | "finish" | "end"} step
 * @returns {Promise<Record<string, unknown>>}
 */
export async function signOnStep(step, request = {}) {
  const headers = { "Content-Type": "application/json" };
  const { response, text } = await post(`sign-on/${step}`, headers, JSON.stringify(request));
  const answer = response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : {};
  if (response.ok) return answer;
  throw new Fault(answer.detail ?? `HTTP status ${response.status}`, "", response.status);
}

/**
 * @param {string} path
 * @param {string} type
 * @param {string} priority
 * @param {string} body
 * @param {string} key The node stores nothing twice that comes with the same key.
 */
export async function publish(path, type, priority, body, key) {
  const segments = path.split("/");
  // The browser would resolve these, and publish to another path.
  const dots = segments.find((segment) => segment === "." || segment === "..");
  if (dots) throw new Fault(`a segment cannot be "${dots}"`, "Path");
  const { response, text } = await post(
    `topics/${segments.map(encodeURIComponent).join("/")}`,
    {
      "Content-Type": `${type}; charset=utf-8`,
      "Signalbox-Priority": priority,
      "Idempotency-Key": key,
    },
    body,
  );
  if (response.ok)
    return {
      count: Number(response.headers.get("Signalbox-Accepted")),
      tiers:
        (response.headers.get("Signalbox-Tiers") ?? response.headers.get("Signalbox-Tier"))?.split(
          ", ",
        ) ?? [],
    };

  const reason = response.headers.get("Content-Type")?.includes("json")
    ? String(JSON.parse(text).detail)
    : (parseXml(text).querySelector("faultstring, Text")?.textContent ??
      `HTTP status ${response.status}`);
  if (response.status === 401) onUnauthenticated(new Fault(reason, "", response.status));
  if ([403, 404].includes(response.status) || reason.startsWith("bad topic path"))
    throw new Fault(reason, "Path");
  throw new Fault(reason, [400, 413].includes(response.status) ? "Payload" : "");
}
