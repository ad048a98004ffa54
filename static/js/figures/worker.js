// Formulas and diagrams are worked out here, where they cannot reach the page or hold it up.
// A plain script, as the libraries are. Its name says which one it is for.

const FORMULA = { throwOnError: true, strict: "ignore", maxSize: 20 };
// A diagram's own theme would suit only one of ours.
const DIAGRAM = { securityLevel: "strict", secure: ["theme", "themeVariables", "darkMode"] };

if (self.name === "formula") {
  importScripts("../../vendor/katex/katex.min.js");
} else {
  importScripts("../../vendor/mermaid/mermaid.min.js");
}

/** @param {import("./workshop.js").Order} order */
async function make({ source, displayMode, dark, availableWidth }) {
  if (self.name === "formula") {
    return { markup: katex.renderToString(source, { ...FORMULA, displayMode, macros: { "\\label": "\\@firstoftwo{}{#1}" } }) };
  }
  mermaid.initialize({ ...DIAGRAM, theme: dark ? "dark" : "default" });
  const { svg, width, height } = await mermaid.render("diagram", source, { availableWidth });
  return { markup: svg, width, height };
}

onmessage = ({ data }) => make(data).then(postMessage, (error) => postMessage({ fault: String(error.rawMessage ?? error.message) }));
postMessage("ready");
