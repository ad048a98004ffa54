declare const htmx: {
  ajax(verb: string, url: string, context: { source: Element; target: Element }): Promise<void>;
  process(element: Element): void;
  trigger(element: Element, name: string): void;
};

declare const Idiomorph: {
  morph(
    old: Element,
    fresh: Node | Node[],
    options: {
      morphStyle: "innerHTML" | "outerHTML";
      callbacks: { beforeNodeMorphed(old: Node, fresh: Node): boolean };
    },
  ): void;
};

// In the worker that makes figures.
declare function importScripts(address: string): void;
declare const katex: any, mermaid: any;

// xterm.js and its add-ons, on a terminal's own page.
type Xterm = any;
declare const Terminal: any, FitAddon: any, Unicode11Addon: any, WebLinksAddon: any;
