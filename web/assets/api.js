/** @import { Answers } from "./answers.d.ts" */
/** @import { Query } from "./route.js" */
import { spelled } from "./route.js";

const UNAUTHORIZED = 401;

/** The server has answered, and said why not. */
export class Refusal extends Error {
  /** @param {number} status @param {string} why */
  constructor(status, why) {
    super(why);
    this.wantsToken = status === UNAUTHORIZED;
    this.isOfTheQuestion = status < 500;
  }
}

/** @param {string} path @param {Query} query */
export function addressOf(path, query) {
  return `api/${path}${spelled(query)}`;
}

/**
 * @template {keyof Answers} Path
 * @param {Path} path @param {Query} [query] @param {AbortSignal} [signal]
 * @returns {Promise<Answers[Path]>}
 */
export async function ask(path, query = {}, signal = undefined) {
  const response = await fetch(addressOf(path, query), { signal });
  if (response.ok) return response.json();
  const isOurs = response.headers.get("content-type") === "application/json";
  throw new Refusal(response.status, isOurs ? (await response.json()).error : `HTTP status ${response.status}`);
}

/** Trades the token for a cookie, and says whether it was right. @param {string} token */
export async function logIn(token) {
  const authorization = `Bearer ${encodeURI(token.trim())}`;
  return (await fetch("api/login", { headers: { authorization } })).ok;
}
