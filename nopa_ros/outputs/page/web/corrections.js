// The part of the card that corrects its object. A served map saves the edit, and any other page shows its command.

import { copyButton, element, photo, say } from "page/dom.js";
import { confirmed, lookup, opening, served } from "page/graph.js";
import { catchUp, request } from "page/server.js";

const MOST_PARTNERS = 20; // Offered for a merge: so many of the nearest objects, and of those with the same label.
const NO_MAP = "It takes the map that nopa run --save-map wrote with this graph.";

/** One word for sh, bash, zsh and fish. A terminal obeys control codes even between quotes, so none is kept. */
function quoted(text) {
  const printable = text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, " ");
  return /^[\w/.,+-][\w/.,=+-]*$/.test(printable) ? printable : `'${printable.replace(/['\\]/g, "'\\$&'")}'`;
}

function command(option, value) {
  const { path, isInHome } = opening.map ?? { path: "MAP.nopa" };
  const folder = isInHome ? "~/" : path.startsWith("-") ? "./" : "";
  return `nopa edit ${folder}${quoted(path)} ${option} ${quoted(value)}`;
}

// A correction has perhaps a `field`, a `preview` and a `caution`. Its `plan()` gives the `edit` for the server,
// the `words` of the command, and the `items` that must still be the ones that the user saw.

function renaming(item) {
  const field = element("input", {
    "aria-label": "New name",
    required: "",
    autocomplete: "off",
    autocapitalize: "off",
  });
  field.value = item.label.name;
  const plan = () => ({
    edit: { rename: { [item.id]: field.value } },
    words: ["--rename", `${item.id}=${field.value}`],
    items: [item],
  });
  return { field, plan };
}

function merging(item, onPreview) {
  const distanceM = (other) => Math.hypot(...other.position.map((value, axis) => value - item.position[axis]));
  const others = confirmed.filter((other) => other.id !== item.id).sort((a, b) => distanceM(a) - distanceM(b));
  const namesakes = others.filter((other) => other.label.name === item.label.name);
  const partners = [...new Set([others, namesakes].flatMap((some) => some.slice(0, MOST_PARTNERS)))];
  const options = partners.map(
    (other) => new Option(`${other.label.name} #${other.id}, ${distanceM(other).toFixed(1)} m`),
  );
  const prompt = new Option("Choose its other part", "");
  const field = element("select", { "aria-label": "Merge with", required: "" }, prompt, ...options);
  const chosen = () => partners[field.selectedIndex - 1];
  const preview = element("div", { class: "preview" });
  field.addEventListener("input", () => {
    const image = chosen() && photo(chosen(), "Photo of the other part");
    preview.replaceChildren(...[image].filter(Boolean));
    preview.parentElement.scrollIntoView({ block: "nearest" });
    onPreview(lookup(chosen()?.id));
  });
  const plan = () => {
    const other = chosen();
    const ids = [item.id, other?.id ?? "ID"];
    return { edit: { merge: [ids] }, words: ["--merge", ids.join()], items: [item, other] };
  };
  return { field, preview, plan, caution: "That object becomes a part of this one. This cannot be undone." };
}

const deleting = (item) => ({
  plan: () => ({ edit: { delete: [item.id] }, words: ["--delete", item.id], items: [item] }),
  caution: "The object can be restored, but its photo cannot.",
});

const restoring = (id) => ({ plan: () => ({ edit: { restore: [id] }, words: ["--restore", id], items: [] }) });

function commandForm({ field, preview, caution, plan }) {
  const line = element("code", {}, command(...plan().words));
  field?.addEventListener("input", () => (line.textContent = command(...plan().words)));
  const copy = copyButton(element("button", {}, "Copy the command"), () => line.textContent);
  const notes = [caution, !opening.map && NO_MAP].filter(Boolean).join(" ");
  return element("div", { class: "form" }, line, field, preview, notes && element("small", {}, notes), copy);
}

function savingForm({ field, preview, caution, plan }, action, onSaved) {
  const button = element("button", { class: "main" }, action);
  const form = element("form", { class: "form" }, field, preview, caution && element("small", {}, caution), button);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (button.ariaDisabled) return;
    const { edit, items } = plan();
    const seen = Object.fromEntries(items.map((item) => [item.id, item.firstSeenMs]));
    button.ariaDisabled = true; // A disabled button would lose the focus.
    say("refusal", "");
    say("outcome", "Saving…");
    try {
      const { message } = await request("edit", { edit, first_seen_ms: seen });
      await catchUp();
      onSaved();
      say("outcome", `Saved: ${message}.`);
    } catch (error) {
      say("outcome", "");
      say("refusal", `The edit of #${items[0]?.id ?? edit.restore[0]} failed: ${error.message}.`);
    }
    button.ariaDisabled = null;
  });
  return form;
}

const formOf = (correction, action, onSaved) =>
  served?.isEditable ? savingForm(correction, action, onSaved) : commandForm(correction);

export const restoration = (id) => formOf(restoring(id), "Restore", () => {});

/** Buttons, each of which opens its form. `latest()` gives the object as it is in the newest graph. */
export function corrections(latest, onPreview) {
  const choices = [
    ["Rename", "Save the name", renaming],
    ["Merge", "Merge them", merging],
    ["Delete", "Delete it", deleting],
  ];
  const [buttons, holder] = [choices.map(([name]) => element("button", {}, name)), element("div", {})];
  function open(chosen) {
    const hadFocus = holder.contains(document.activeElement) && buttons.find((button) => button.ariaPressed === "true");
    buttons.forEach((button, index) => (button.ariaPressed = index === chosen));
    const [, action, correctionOf] = choices[chosen] ?? [];
    holder.replaceChildren(...(action ? [formOf(correctionOf(latest(), onPreview), action, () => open(null))] : []));
    if (hadFocus) hadFocus.focus();
  }
  buttons.forEach((button, index) =>
    button.addEventListener("click", () => {
      if (button.ariaPressed !== "true") open(index);
      else if (served?.isEditable) open(null);
      holder.querySelector("input, select")?.focus();
      holder.querySelector("input")?.select();
      holder.parentElement.scrollIntoView({ block: "nearest" });
    }),
  );
  open(served?.isEditable ? null : 0);
  return element(
    "div",
    {},
    element("div", { class: "choices", role: "group", "aria-label": "Correct it" }, ...buttons),
    holder,
  );
}
