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

function tell(method, params) {
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", method, params })}\n`);
}

// In a sandbox the file of logins is read-only, and Orca stores a refreshed token. Every plugin,
// OpenCode's own too, saves one through this client. See opencode_logins.py.
export async function handOverTokens({ client }, { logins }) {
  if (!logins) return {};
  client.auth.set = async ({ path, body: { type, access, refresh, expires } }) => {
    if (type !== "oauth") return { data: false };
    tell("_orca/login_refreshed", { provider: path.id, access, refresh, expires });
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

// OpenCode says what a turn has used only at its end, and then only for its last call of the model.
export async function reportEveryCall() {
  return {
    event: async ({ event: { type, properties } }) => {
      if (type !== "message.part.updated" || properties.part.type !== "step-finish") return;
      const { sessionID, tokens, cost } = properties.part;
      const outputTokens = tokens.output + tokens.reasoning;
      const totalTokens = outputTokens + tokens.input + tokens.cache.read + tokens.cache.write;
      tell("_orca/model_called", { sessionId: sessionID, totalTokens, outputTokens, cost });
    },
  };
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
