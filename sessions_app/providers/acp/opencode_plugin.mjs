// OpenCode asks about the programs that a command line runs. If it finds none but `cd`, it asks
// nothing, though `> file` empties a file. So a line that may have none is given one.

import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";

const SHELLS_OWN = [
  "cd|chdir|pushd|popd|push-location|set-location|export|declare|typeset|local|readonly|unset",
  "unsetenv|if|case|for|select|while|until|function|time|coproc",
].join("|");
const CHANGE_OF_FOLDER = String.raw`cd +(?:[\w./~-]+|"[\w./ -]+") *&& *`;
const VARIABLE = String.raw`[A-Za-z_]\w*=[\w./:,-]* +`;
const PROGRAM = String.raw`(?!(?:${SHELLS_OWN})\b)[A-Za-z_./][\w./+-]*(?: +[^\s(]| *$)`;
const BEGINS_WITH_A_PROGRAM = new RegExp(`^(?:${CHANGE_OF_FOLDER})?(?:${VARIABLE})*${PROGRAM}`);

// In a sandbox the file of logins is read-only, and Orca stores a refreshed token. Every plugin,
// OpenCode's own too, saves one through this client. See opencode_logins.py.
export async function handOverTokens({ client }, { logins }) {
  if (!logins) return {};
  client.auth.set = async ({ path, body: { type, access, refresh, expires } }) => {
    if (type !== "oauth") return { data: false };
    const params = { provider: path.id, access, refresh, expires };
    const frame = { jsonrpc: "2.0", method: "_orca/login_refreshed", params };
    process.stdout.write(`${JSON.stringify(frame)}\n`);
    // Until it is stored, the next request would refresh with the token that is used up.
    for (let tries = 0; tries < 1500; tries++) {
      const stored = await readFile(logins, "utf8").catch(() => "");
      if (stored.includes(access)) return { data: true };
      await sleep(20);
    }
    return { data: false };
  };
  return {};
}

export async function askAboutEveryCommand(_opencode, { passing }) {
  return {
    "chat.message": async () => {
      for (const name of passing) delete process.env[name]; // they were only for the start
    },
    "tool.execute.before": async ({ tool }, { args }) => {
      if (tool === "bash" && !BEGINS_WITH_A_PROGRAM.test(args.command)) {
        args.command = `true; ${args.command}`;
      }
    },
  };
}
