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

export const colored = (color) => `--color: ${color}`;
export const swatch = (color) => element("span", { class: "swatch", style: colored(color) });
/** The nodes that name an object: its colour, its label and its id. */
export const title = ({ label, id }) => [swatch(label.color), ` ${label.name} `, element("small", {}, `#${id}`)];
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** The object's photo, if it has one. A damaged one removes itself. */
export function photo(item, alt) {
  if (!item.photo) return null;
  const image = element("img", { alt, src: `data:image/jpeg;base64,${item.photo}` });
  image.addEventListener("error", () => image.remove());
  return image;
}
