// OpenCode asks about the programs that a command line runs. If it finds none but `cd`, it asks
// nothing, though `> file` empties a file. So a line that may have none is given one.

const SHELLS_OWN = [
  "cd|chdir|pushd|popd|push-location|set-location|export|declare|typeset|local|readonly|unset",
  "unsetenv|if|case|for|select|while|until|function|time|coproc",
].join("|");
const CHANGE_OF_FOLDER = String.raw`cd +(?:[\w./~-]+|"[\w./ -]+") *&& *`;
const VARIABLE = String.raw`[A-Za-z_]\w*=[\w./:,-]* +`;
const PROGRAM = String.raw`(?!(?:${SHELLS_OWN})\b)[A-Za-z_./][\w./+-]*(?: +[^\s(]| *$)`;
const BEGINS_WITH_A_PROGRAM = new RegExp(`^(?:${CHANGE_OF_FOLDER})?(?:${VARIABLE})*${PROGRAM}`);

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
