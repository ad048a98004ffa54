/** Which keys are not for the program. Plain Ctrl is, since a shell needs Ctrl K and Ctrl J itself. */
const WINDOWS = navigator.platform.startsWith("Win");

/** @param {Xterm} terminal */
export function routeKeys(terminal) {
  terminal.attachCustomKeyEventHandler((/** @type {KeyboardEvent} */ event) => {
    const { code, ctrlKey, shiftKey, metaKey, altKey } = event;
    if (event.type !== "keydown" || altKey || !(ctrlKey || metaKey)) return true;
    if (metaKey && ["KeyA", "KeyC", "KeyV"].includes(code)) return true;
    if (code === "KeyV" && (shiftKey || WINDOWS)) return false; // the browser pastes
    if (code === "KeyC" && (shiftKey || (WINDOWS && terminal.hasSelection()))) {
      event.preventDefault();
      document.execCommand("copy"); // `navigator.clipboard` is missing over plain HTTP
      terminal.clearSelection();
      return false;
    }
    // Only letters, so that nothing typed here can answer an agent's request.
    if (code !== "Backquote" && !(code.startsWith("Key") && (metaKey || shiftKey))) return true;
    const passedOn = new KeyboardEvent("keydown", { key: event.key, code, ctrlKey, shiftKey, metaKey, bubbles: true, cancelable: true });
    if (frameElement?.dispatchEvent(passedOn) === false) event.preventDefault();
    return false;
  });
}
