// What the search, the least score and the storey leave of the graph.

import { confirmed, lookup, objects } from "page/graph.js";
import { latestAnswer } from "page/search.js";
import { state } from "page/state.js";

export const onChosenStorey = ({ storey }) => state.storey === null || storey === state.storey;

let last = {};

/**
 * `matches` holds the objects of the search's `answer`, the best first, and `found` those of them that pass the score
 * and the storey. `present` adds the other confirmed objects that pass. The result is the same object for as long as
 * nothing changes, and its `choice` is the same text for as long as only the graph does.
 */
export function filtered() {
  const answer = latestAnswer();
  const choice = JSON.stringify([answer.text, state.score, state.storey]);
  if (choice !== last.choice || answer !== last.answer || objects !== last.objects) {
    const matches = new Set(answer.ids?.map(lookup).filter(Boolean) ?? confirmed);
    const passes = (item) => (!state.score || item.score >= state.score) && onChosenStorey(item);
    const found = new Set([...matches].filter(passes));
    last = { choice, answer, objects, matches, found, present: new Set([...confirmed.filter(passes), ...found]) };
  }
  return last;
}
