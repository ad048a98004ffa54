import assert from "node:assert/strict";
import { test } from "node:test";
import { isCommand } from "../../static/js/core/drafts.js";
import { Tab } from "./support.js";

const FILE = { id: "f1", name: "log.txt", image: false };
const RETURNED = { text: "first", attachments: [FILE], opId: "op" };

test("each chat's text and attachments outlast a reload, and a closed tab", () => {
  const tab = new Tab();
  tab.drafts.type("A", "for A");
  tab.drafts.attach("B", FILE);
  for (const { drafts } of [tab.reloaded(), new Tab(tab.local)]) {
    assert.deepEqual([drafts.text("A"), drafts.attachments("A")], ["for A", []]);
    assert.deepEqual([drafts.text("B"), drafts.attachments("B")], ["", [FILE]]);
  }
});

test("an emptied draft leaves nothing stored", () => {
  const { drafts, local, session } = new Tab();
  drafts.type("A", "x");
  drafts.attach("A", FILE);
  drafts.type("A", "");
  drafts.detach("A", FILE.id);
  assert.equal(local.length + session.length, 0);
});

test("two tabs on one chat each keep their own draft, through a reload too", () => {
  const one = new Tab();
  const two = new Tab(one.local);
  one.drafts.type("A", "one");
  two.drafts.type("A", "two");
  assert.deepEqual([one.reloaded().drafts.text("A"), two.reloaded().drafts.text("A")], ["one", "two"]);
  one.drafts.take("A", "one");
  assert.equal(new Tab(one.local).drafts.text("A"), "two");
});

test("taking a prompt keeps what was typed after it", () => {
  const { drafts } = new Tab();
  drafts.type("A", "first second");
  drafts.attach("A", FILE);
  assert.deepEqual(drafts.take("A", "first"), { text: "first", attachments: [FILE] });
  assert.deepEqual([drafts.text("A"), drafts.attachments("A")], ["second", []]);
});

test("a prompt comes back ahead of newer typing", () => {
  const { drafts } = new Tab();
  drafts.type("A", "newer");
  drafts.giveBack("A", RETURNED);
  assert.deepEqual([drafts.text("A"), drafts.attachments("A")], ["first\n\nnewer", [FILE]]);
});

test("a prompt that came back leaves as it first did, even after a reload", () => {
  const tab = new Tab();
  tab.drafts.giveBack("A", RETURNED);
  tab.drafts.type("A", "first ");
  assert.deepEqual(tab.reloaded().drafts.take("A", "first "), RETURNED);
});

for (const [how, change] of Object.entries({
  edited: (drafts) => drafts.type("A", "first, edited"),
  "without its file": (drafts) => drafts.detach("A", FILE.id),
  "typed again after it left with more": (drafts) => {
    drafts.type("A", "first and more");
    drafts.take("A", "first and more");
    drafts.type("A", "first");
    drafts.attach("A", FILE);
  },
})) {
  test(`a prompt that came back is a new one if ${how}`, () => {
    const { drafts } = new Tab();
    drafts.giveBack("A", RETURNED);
    change(drafts);
    assert.equal(drafts.take("A", drafts.text("A")).opId, undefined);
  });
}

test("a prompt that arrived after all is removed by its op_id, and only if unedited", () => {
  for (const [opId, typed, left] of [
    ["op", "first", ""],
    ["op", "first\n\nnewer", "newer"],
    ["op", "first of all", "first of all"],
    ["another", "first", "first"],
  ]) {
    const { drafts } = new Tab();
    drafts.giveBack("A", RETURNED);
    drafts.type("A", typed);
    drafts.arrived("A", opId);
    assert.equal(drafts.text("A"), left);
  }
});

test("a stored draft of the wrong shape is ignored", () => {
  const good = { text: "x", attachments: [], returned: [] };
  for (const wrong of [{ text: 1 }, { attachments: [null] }, { returned: 0 }, { returned: [{ ...good, opId: 1 }] }]) {
    const { drafts, local } = new Tab();
    local.setItem("draft:A", JSON.stringify({ at: 1, value: { ...good, ...wrong } }));
    assert.equal(drafts.text("A"), "");
  }
});

test("a file that is on its way outlasts a reload and a closed tab, and arrives once", () => {
  const tab = new Tab();
  const file = { opId: "up", name: "log.txt" };
  tab.drafts.expect("A", file);
  for (const { drafts } of [new Tab(tab.local), tab.reloaded()]) assert.deepEqual(drafts.arriving("A"), [file]);
  tab.drafts.arrive("A", "up", FILE);
  tab.drafts.arrive("A", "up", FILE);
  assert.deepEqual([tab.drafts.arriving("A"), tab.drafts.attachments("A")], [[], [FILE]]);
});

test("an undone rewind takes its message and files out of the composer, and nothing else", () => {
  const { drafts } = new Tab();
  drafts.type("A", "mine");
  drafts.offer("A", RETURNED);
  drafts.offer("A", RETURNED);
  assert.deepEqual([drafts.text("A"), drafts.attachments("A"), drafts.cameBack("A")], ["first\n\nmine", [FILE], false]);
  drafts.retract("A", RETURNED);
  assert.deepEqual([drafts.text("A"), drafts.attachments("A")], ["mine", []]);

  drafts.type("A", "first, but better");
  drafts.retract("A", RETURNED);
  assert.equal(drafts.text("A"), "first, but better");
});

test("choices go with their draft, and with no draft stay in their tab", () => {
  const tab = new Tab();
  const choices = { picks: { place: "worktree:1" }, page: "" };
  tab.drafts.choose("new", choices);
  assert.deepEqual([tab.reloaded().drafts.choices("new"), new Tab(tab.local).drafts.choices("new")], [choices, undefined]);
  tab.drafts.type("new", "words");
  assert.deepEqual(new Tab(tab.local).drafts.choices("new"), choices);
});

test("only one paragraph that begins with ! is a command", () => {
  const commands = ["!ls", "! [ -f a ] && b", "!for a in b; do\n  c\ndone\n\n"];
  const messages = ["!", "! \n", " !ls", "![a](b.png)", "!!! no", "!= is wrong", "!ls\n\nand so on", "!ls\n```\nrm a\n```\n", "ls"];
  assert.deepEqual([...commands, ...messages].filter(isCommand), commands);
});

test("words that are put into a draft never become a command, or part of one", () => {
  const { drafts } = new Tab();
  const prompt = { text: "!rm a", attachments: [] };
  drafts.giveBack("withdrawn", prompt);
  drafts.offer("rewound", prompt);
  drafts.type("joined", "and tidy up");
  drafts.giveBack("joined", { ...prompt, opId: "op" });
  drafts.giveBack("refused", { ...prompt, opId: "op" });
  assert.deepEqual(["withdrawn", "rewound", "joined", "refused"].filter((key) => isCommand(drafts.text(key))), ["refused"]);
  drafts.retract("rewound", prompt);
  assert.equal(drafts.text("rewound"), "");
  drafts.type("refused", " !rm a");
  assert.deepEqual(drafts.take("refused", " !rm a"), { text: " !rm a", attachments: [] });
});
