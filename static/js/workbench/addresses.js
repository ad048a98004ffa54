/** Following an address that a program or an agent has printed. On a fleet or a phone, its localhost is not the browser's. */
import { fetched } from "../panels/panels.js";
import { choices } from "./services.js";

const ON_THE_HOST = /^http:\/\/(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):(\d+)(?:\/|(?=[?#]|$))(.*)/;

/**
 * In the preview if its port is that of the shown worktree, and else in a new tab.
 * @param {string} address
 */
export async function visit(address) {
  const [, port, path] = ON_THE_HOST.exec(address) ?? [];
  const side = document.getElementById("preview")?.parentElement;
  const { worktree = "" } = side?.dataset ?? {};
  const bar = side && port ? await fetched(`/worktrees/${worktree}/services?chosen=/${port}`) : null;
  if (!bar?.querySelector(`#service[data-port="${port}"]`)) return void open(address, "_blank", "noopener,noreferrer");
  if (!side?.isConnected) return;
  choices.set(worktree, `/${port}`);
  document.dispatchEvent(new CustomEvent("show-preview", { detail: { port: Number(port), path: `/${path}` } }));
}
