// Building elements. Text always goes in as text, so nothing in a graph can become markup.

export const find = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

/** Children are nodes or text. Those that are empty, false or missing are left out. */
export const element = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
export const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Screen readers announce a status whenever it is written, even with the same words. An empty one takes no room. */
export function say(id, text) {
  if (find(id).textContent !== text) find(id).textContent = text;
}

/** Where the browser keeps its clipboard to itself, the text is shown for the user to copy. */
export function copyButton(button, textOf) {
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(textOf());
      say("outcome", "Copied.");
    } catch {
      find("outcome").replaceChildren("Copy this: ", element("code", {}, textOf()));
      getSelection().selectAllChildren(find("outcome").lastChild);
    }
  });
  return button;
}

export const colored = (color) => `--color: ${color}`;
export const swatch = (color) => element("span", { class: "swatch", style: colored(color) });
/** The nodes that name an object: its colour, its label and its id. */
export const title = ({ label, id }) => [swatch(label.color), ` ${label.name} `, element("small", {}, `#${id}`)];
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** The object's photo, if it has one. A damaged one removes itself, and any button round it. */
export function photo(item, alt) {
  if (!item.photo) return null;
  const image = element("img", { alt, src: `data:image/jpeg;base64,${item.photo}` });
  image.addEventListener("error", () => (image.closest("button") ?? image).remove());
  return image;
}
