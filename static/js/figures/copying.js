/** A selection that has figures in it is copied with their source. */
import { all } from "../lib/dom.js";

document.addEventListener("copy", (event) => {
  const selection = getSelection();
  if (!selection?.rangeCount || !event.clipboardData) return;
  const copy = Object.assign(document.createElement("div"), { className: "being-copied" });
  copy.append(selection.getRangeAt(0).cloneContents());
  const figures = all("orca-formula, orca-diagram", copy);
  if (!figures.length) return;
  for (const figure of figures) {
    const source = document.createElement(figure.dataset.opener ? "span" : "pre");
    figure.replaceWith(Object.assign(source, { textContent: figure.textContent }));
  }
  for (const button of all("button", copy)) button.remove();
  document.body.append(copy); // only what is laid out has its line breaks
  event.clipboardData.setData("text/plain", copy.innerText);
  event.clipboardData.setData("text/html", copy.innerHTML);
  copy.remove();
  event.preventDefault();
});
