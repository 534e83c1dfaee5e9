// The plain filter of a page that has no server. It knows names, rooms and ids, and says which words it ignored.
// words.py supplies each label's plurals and synonyms.

import { confirmed, labels, lookup, rooms } from "page/graph.js";

// Ignoring these changes no meaning, so it goes unsaid.
const FILLERS = new Set("a an the my all any and or , & find show me where wheres what whats is are".split(" "));
const BEFORE_ROOM = new Set(["in", "of"]);
const MOST_WORDS = 20; // In a run of a name's words that is searched for.
// How well typed words fit a name, the best last. "Table" is the end of "dining table", and within "table lamp".
const [NO_FIT, LETTERS_WITHIN, BEGUN, WORDS_WITHIN, LAST_WORDS, OTHER_NAME, OWN_NAME] = Array(7).keys();

function wordsOf(text) {
  const plain = text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f'’]/g, "")
    .toLowerCase();
  return plain.match(/#\d+|,|[^\s_,.?!#"“”-]+/g) ?? [];
}

/** Each way to type a label or a room, without its spaces. One that is unfinished must reach beyond its `lead`. */
function formsOf({ spellings, otherNames }) {
  const runs = (words) =>
    words.flatMap((_, start) =>
      words.slice(start, start + MOST_WORDS).map((_, more) => ({
        text: words.slice(start, start + more + 1).join(""),
        fit: start + more + 1 < words.length ? WORDS_WITHIN : LAST_WORDS,
      })),
    );
  return [
    ...spellings.map(wordsOf).flatMap((words) => [{ text: words.join(""), fit: OWN_NAME }, ...runs(words)]),
    // A "desk chair" is not found by "desk".
    ...otherNames.map(wordsOf).map((words) => ({ text: words.join(""), fit: OTHER_NAME, lead: words.slice(0, -1) })),
  ];
}

const indexes = new WeakMap(); // For the list of labels and that of rooms: the forms, by their text.

function indexOf(all) {
  if (!indexes.has(all)) {
    const forms = all.flatMap((named) => formsOf(named).map((form) => ({ ...form, named })));
    indexes.set(
      all,
      Map.groupBy(forms, (form) => form.text),
    );
  }
  return indexes.get(all);
}

function unfinishedFit({ text, lead }, typed) {
  if (text.startsWith(typed)) return typed.length > (lead ?? []).join("").length ? BEGUN : NO_FIT;
  // One or two Latin letters are inside too many words.
  return !lead && !/^[a-z0-9]{1,2}$/.test(typed) && text.includes(typed) ? LETTERS_WITHIN : NO_FIT;
}

/** Those of the labels or the rooms that the letters stand for, each with its fit. */
function fitsOf(typed, all, isUnfinished) {
  const forms = isUnfinished ? [...indexOf(all).values()].flat() : (indexOf(all).get(typed) ?? []);
  const fits = forms.map((form) => [form.named, isUnfinished ? unfinishedFit(form, typed) : form.fit]);
  return new Map(fits.filter(([, fit]) => fit).sort((a, b) => a[1] - b[1])); // The last entry for a name stays.
}

/** The `labels` or the `rooms` that some words name, whichever fit better, or null. */
function termOf(words, isUnfinished) {
  const [ofLabels, ofRooms] = [labels, rooms].map((all) => fitsOf(words.join(""), all, isUnfinished));
  const [labelFit, roomFit] = [ofLabels, ofRooms].map((fits) => Math.max(NO_FIT, ...fits.values()));
  return roomFit > labelFit ? { rooms: ofRooms } : labelFit ? { labels: ofLabels } : null;
}

/** The term that takes the most of the words from `start` on, with its `end`. Only the last word may be unfinished. */
function termAt(words, start) {
  const isFiller = (word) => FILLERS.has(word) || BEFORE_ROOM.has(word);
  if (/^#\d+$/.test(words[start])) return { id: words[start].slice(1), end: start + 1 };
  for (let end = Math.min(words.length, start + MOST_WORDS); end > start; end--) {
    const run = words.slice(start, end);
    // A filler may be the first letters of a name, until there is more to go by.
    if (run.every(isFiller) && words.length > 1) return null;
    const term = termOf(run, false) ?? (end === words.length && termOf(run, true));
    if (term) return { ...term, end };
  }
  return null;
}

function read(words) {
  const [terms, ignored] = [[], []];
  for (let at = 0; at < words.length;) {
    const term = termAt(words, at);
    if (term?.id && terms.at(-1)?.labels && terms.at(-1).end === at) terms.pop(); // "Cup #2" is one object.
    if (term?.rooms && BEFORE_ROOM.has(ignored.at(-1))) ignored.pop();
    if (term) terms.push(term);
    else if (!FILLERS.has(words[at])) ignored.push(words[at]);
    at = term?.end ?? at + 1;
  }
  return { terms, ignored };
}

/** The objects of any kind or id that is named, in any room that is. The first kind comes first, by fit and score. */
export function plainFilter(text) {
  const { terms, ignored } = read(wordsOf(text.replace(/^\s*(\d+)\s*$/, (all, id) => (lookup(id) ? `#${id}` : all))));
  const [places, things] = [terms.filter((term) => term.rooms), terms.filter((term) => !term.rooms)];
  const ranked = (items, fitOf) => items.filter(fitOf).sort((a, b) => fitOf(b) - fitOf(a) || b.score - a.score);
  const named = things.length
    ? things.flatMap(({ id, labels }) =>
        id ? (lookup(id) ?? []) : ranked(confirmed, (item) => labels.get(item.label)),
      )
    : places.flatMap(({ rooms }) => ranked(confirmed, (item) => rooms.get(item.room)));
  const items = named.filter((item) => !places.length || places.some(({ rooms }) => rooms.has(item.room)));
  return { ids: items.map((item) => item.id), ignored: [...new Set(ignored)] };
}
