// The answer to what is typed: the server's, or the plain filter's where there is no server or it fails.
//
// An answer has the `text` that it is to, and `ids`, the best first. The server adds `understood`, `notUnderstood`,
// `reply` and `whyEmpty`, and the plain filter the words that it `ignored`.

import { objects, served } from "page/graph.js";
import { plainFilter } from "page/plain.js";
import { request } from "page/server.js";
import { redraw, state } from "page/state.js";

const PAUSE_MS = 250; // In typing, after which the server is asked.
const NO_SEARCH = { text: "", ids: null };

let answer = NO_SEARCH;
let asking = null; // One question at a time is on its way.

const typed = () => state.search.trim();
const isCurrent = () => answer.text === typed() && answer.among === objects;
const plainAnswer = (text) => ({ text, among: objects, ...plainFilter(text) });

async function askServer() {
  for (let text = null; text !== typed();) {
    text = typed();
    await new Promise((resume) => setTimeout(resume, PAUSE_MS));
  }
  const [text, among] = [typed(), objects];
  try {
    if (text) answer = { text, among, ...(await request(`search?${new URLSearchParams({ text })}`)) };
  } catch (error) {
    answer = { ...plainAnswer(text), failure: error.message };
  }
  asking = null;
  redraw();
}

/** While the server is being asked, this is the answer before. */
export function latestAnswer() {
  if (!typed()) answer = NO_SEARCH;
  else if (!isCurrent() && served) asking ??= askServer();
  else if (!isCurrent()) answer = plainAnswer(typed());
  return answer;
}

export const isSearchPending = () => latestAnswer().text !== typed();

export async function searchEnded() {
  while (isSearchPending()) await asking;
}
