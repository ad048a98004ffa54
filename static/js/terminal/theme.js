/** The terminal's colours, which follow the page's. xterm.js needs them as plain values. */
const COLOURS = {
  background: "var(--bg)",
  foreground: "var(--ink)",
  cursor: "var(--accent)",
  cursorAccent: "var(--bg)",
  selectionBackground: "light-dark(#c5e3ec, #1f4a59)",
  black: "light-dark(#15191e, #252c35)",
  red: "var(--bad)",
  green: "var(--ok)",
  yellow: "var(--warn)",
  blue: "light-dark(#1d5bc4, #86b2ff)",
  magenta: "var(--violet)",
  cyan: "var(--accent)",
  white: "#d5dae0",
  brightBlack: "var(--dim)",
  brightRed: "light-dark(#d23b3b, #ffa8a8)",
  brightGreen: "light-dark(#1d8747, #86e3a9)",
  brightYellow: "light-dark(#a56500, #f5cb84)",
  brightBlue: "light-dark(#2a6ddb, #a9c8ff)",
  brightMagenta: "light-dark(#8353cc, #d5bfff)",
  brightCyan: "light-dark(#0d7e9e, #8adaee)",
  brightWhite: "#fff",
};

/** @param {Xterm} terminal */
export function followTheme(terminal) {
  const root = document.documentElement;
  function apply() {
    if (frameElement) root.dataset.theme = parent.document.documentElement.dataset.theme ?? "";
    const resolved = Object.entries(COLOURS).map(([name, colour]) => {
      root.style.color = colour;
      return [name, getComputedStyle(root).color];
    });
    terminal.options.theme = Object.fromEntries(resolved);
  }
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", apply);
  addEventListener("storage", ({ key }) => key === "orca:preferences:theme" && apply());
  apply();
}
