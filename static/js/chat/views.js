/**
 * Each view adds itself here. A page runs its own before the shell, which so starts without waiting.
 * @type {{ChatView?: typeof import("./chat_view.js").ChatView, NewChatView?: typeof import("./new_chat_view.js").NewChatView}}
 */
export const views = {};
