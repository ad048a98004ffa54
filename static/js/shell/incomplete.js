// A plain script, since it must run when the modules do not. A browser drops every request in
// flight when the network changes, and a page short of one module looks well and does nothing.
addEventListener(
  "error",
  ({ target }) => {
    if (!(target instanceof Element) || !target.matches("script, [rel=stylesheet]")) return;
    const triedAgain = performance.getEntriesByType("navigation").some((load) => "type" in load && load.type === "reload");
    if (triedAgain || document.querySelector("textarea")?.value) document.documentElement.dataset.incomplete = "";
    else location.reload();
  },
  true,
);
