/** A page can be visible with nobody in front of it, as on a computer that is left on for its agents. */
const GONE_AFTER = 60_000;
let lastInput = Date.now();

for (const type of ["pointermove", "pointerdown", "keydown", "wheel"]) {
  addEventListener(type, () => (lastInput = Date.now()), { capture: true, passive: true });
}

export function isAttended() {
  return Date.now() - lastInput < GONE_AFTER;
}
