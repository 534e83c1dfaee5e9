// What a served page asks of server.py, and how it follows the map's saves.

import { find, say } from "page/dom.js";
import { served } from "page/graph.js";
import { takeGraph } from "page/state.js";

const POLL_MS = 1000;

/** Throws an error whose message is for the user. */
export async function request(name, body) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(name, options).catch(() => {
    throw new Error("the server does not answer");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function takeNews() {
  try {
    const { version, undone } = await request("status");
    if (version !== served.version) takeGraph(await request("content"));
    say("warning", undone.length ? `Another program has saved the map without this: ${undone.join("; ")}.` : "");
  } catch (error) {
    say("warning", `This may be out of date: ${error.message}.`);
  }
}

let turn = Promise.resolve();

/** One after another, so that no older graph comes after a newer one. */
export const catchUp = () => (turn = turn.then(takeNews));

export async function followSaves() {
  find("search").placeholder = "Ask, such as “what is on the table?”";
  for (;;) {
    await new Promise((resume) => setTimeout(resume, POLL_MS));
    if (!document.hidden) await catchUp();
  }
}
