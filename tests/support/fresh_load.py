"""Comparing a page that has followed a chat with one that has only just been loaded."""

from contextlib import suppress

from tests.support.browser import Shell
from tests.support.races import until

# One line for each element and text, without what only layout, ticking clocks or htmx put there,
# or the side, which is filled when it is opened.
OUTLINE = r"""() => {
  const lines = [];
  const apart = "[data-since], [data-until], [data-jump], [data-kept], #side";
  const walk = (node, depth) => {
    if (node.nodeType === Node.TEXT_NODE && node.data.trim()) lines.push(depth + node.data.trim());
    if (node.nodeType !== Node.ELEMENT_NODE || node.matches(apart)) return;
    const attributes = [...node.attributes]
      .filter(({ name }) => !["style", "data-revision", "data-epoch"].includes(name))
      .filter(({ name, value }) => value || name !== "class")
      .map(({ name, value }) => `${name}=${value}`);
    lines.push(`${depth}<${node.localName} ${attributes.sort().join(" ")}>`);
    for (const child of node.childNodes) walk(child, depth + " ");
  };
  for (const part of document.querySelectorAll("#feed, #view")) {
    const copy = part.cloneNode(true);
    copy.normalize();
    walk(copy, "");
  }
  return lines;
}"""


def expect_same_as_fresh_load(shell):
    fresh = Shell(shell.page.context.new_page())
    fresh.faults = shell.faults
    fresh.page.route_web_socket(
        "**/socket?language=*", lambda socket: None
    )  # so it shows the load alone
    outlines = []

    def same():
        fresh.page.goto(shell.page.url)
        outlines[:] = [each.page.evaluate(OUTLINE) for each in (shell, fresh)]
        return outlines[0] == outlines[1]

    with suppress(AssertionError):  # the difference says more
        until(shell.page, same, "the page to catch up")
    fresh.page.close()
    assert outlines[0] == outlines[1], [
        pair for pair in zip(*outlines, strict=False) if pair[0] != pair[1]
    ][:3]
