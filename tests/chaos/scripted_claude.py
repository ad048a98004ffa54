"""A program that speaks Claude Code's stream-json by itself, and logs what it receives.

It is run as a script without site-packages, so that twenty of them start in a moment.
"""

import fcntl
import json
import os
import queue
import random
import signal
import sys
import threading
import time

CHAT = os.path.basename(os.getcwd())  # noqa: PTH109, PTH119 - pathlib would double the start's time
FLAGS = dict(word.split("=", 1) for word in sys.argv[1:] if "=" in word)
CONVERSATION = FLAGS.get("--resume") or FLAGS["--session-id"]
PROJECT_NAME = os.environ.get("CLAUDE_CODE_PROJECT_DIR_NAME", CHAT)
PROJECT = f"{os.environ['CLAUDE_CONFIG_DIR']}/projects/{PROJECT_NAME}"
# In a sandbox it has neither that variable nor that file.
LOG = os.environ.get("PROVIDER_LOG") or f"{os.environ['XDG_CACHE_HOME']}/providers.log"
TRANSCRIPT = f"{PROJECT}/{CONVERSATION}.jsonl"

prompts = queue.SimpleQueue()
interrupted = threading.Event()
speaking = threading.Lock()


def append(path, **entry):
    file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    os.write(file, json.dumps(entry).encode() + b"\n")  # one write, so that no kill cuts it
    os.close(file)


def log(**entry):
    append(LOG, chat=CHAT, at=time.time(), **entry)


def say(**frame):
    # Like Claude, it carries on when nobody is listening any more.
    with speaking:
        try:
            os.write(1, json.dumps(frame).encode() + b"\n")
        except BrokenPipeError:
            return


def listen():
    for line in sys.stdin.buffer:
        frame = json.loads(line)
        if frame["type"] == "user":
            log(received=frame["message"]["content"])
            interrupted.clear()
            say(type="command_lifecycle", command_uuid=frame["uuid"], state="queued")
            prompts.put(frame)
        elif frame["type"] == "control_request":
            if frame["request"]["subtype"] == "interrupt":
                interrupted.set()
            reply = {"subtype": "success", "request_id": frame["request_id"], "response": {}}
            say(type="control_response", response=reply)
    prompts.put(None)


def take_turn(prompt):
    dice = random.Random(prompt["message"]["content"])
    say(type="command_lifecycle", command_uuid=prompt["uuid"], state="started")
    say(type="system", subtype="init", session_id=CONVERSATION)
    time.sleep(dice.uniform(0, 0.03))  # Claude, too, acknowledges before it saves
    append(TRANSCRIPT, **prompt)
    if dice.random() < 0.05:
        # A command in a session of its own, which only a sweep of descendants will end.
        os.posix_spawnp("sleep", ["sleep", "3600"], os.environ, setsid=True)

    start = {"type": "content_block_start", "content_block": {"type": "text"}}
    say(type="stream_event", event=start)
    words, count, gap = [], dice.choice([1, 2, 3, 3, 5, 20]), 0.08
    if stamped := prompt["message"]["content"].startswith("stream "):  # for the benchmark
        count, gap = int(prompt["message"]["content"].split()[1]), 0.05
    for number in range(count):
        ending = "\n\n" if number % 20 == 19 else " "
        words.append(word := f"t{time.time() * 1000:.1f}t{ending}" if stamped else "word ")
        delta = {"type": "text_delta", "text": word}
        say(type="stream_event", event={"type": "content_block_delta", "delta": delta})
        if interrupted.wait(gap):
            say(type="result", is_error=True, terminal_reason="aborted_streaming")
            return
    answer = {"content": [{"type": "text", "text": "".join(words)}]}
    append(TRANSCRIPT, type="assistant", message=answer)
    say(type="assistant", message=answer)
    say(type="result", subtype="success", is_error=False, terminal_reason="completed")
    say(type="command_lifecycle", command_uuid=prompt["uuid"], state="completed")


def main():
    os.makedirs(PROJECT, exist_ok=True)  # noqa: PTH103
    try:
        # Held until death, so it shows an overlap too short for the process table to.
        fcntl.flock(os.open(PROJECT, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        log(twin=os.getpid())
    saved = os.access(TRANSCRIPT, os.F_OK)
    if "--resume" in FLAGS and not saved:
        say(type="result", is_error=True, startup_failure_reason="resume_target_not_found")
        sys.exit(1)
    if "--session-id" in FLAGS and saved:
        sys.exit(f"Session ID {CONVERSATION} is already in use.")
    if random.Random(CONVERSATION).random() < 0.2:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=listen, daemon=True).start()
    for prompt in iter(prompts.get, None):
        take_turn(prompt)


if __name__ == "__main__":
    main()
