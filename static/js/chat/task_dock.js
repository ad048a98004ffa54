/** The plan above the composer keeps the node at work in view, unless the user has scrolled since it began. */

const AT_WORK = '.graph [data-node]:is([data-state="running"], [data-state="reviewing"], [data-state="needs_revision"])';

/** @type {WeakMap<Element, string | null>} */
const followed = new WeakMap();

/** @param {ParentNode} view */
export function followRunningNode(view) {
  const node = view.querySelector(AT_WORK);
  const graph = node?.closest(".graph");
  if (!node || !graph || followed.get(graph) === node.getAttribute("data-node")) return;
  followed.set(graph, node.getAttribute("data-node"));
  const [inner, outer] = [node, graph].map((each) => each.getBoundingClientRect());
  graph.scrollBy(inner.x - outer.x - (outer.width - inner.width) / 2, inner.y - outer.y - (outer.height - inner.height) / 2);
}
