// @ts-check
/** @type {(text: any, from: string, to: string) => any} */
const withStart = (text, from, to) =>
  typeof text === "string" && text.startsWith(from) ? to + text.slice(from.length) : text;

/**
 * Stands in for `window.parent`, so that the page can go on using its server's own names.
 * @param {{ toolPrefix: string, tools: Record<string, string>, uriStart: string | null }} names
 */
// oxlint-disable-next-line no-unused-vars -- The call follows in the page.
const translateNames = ({ toolPrefix, tools, uriStart }) => {
  const host = window.parent;
  const hostNames = new Map(Object.entries(tools));
  const ownNames = new Map([...hostNames].map(([own, merged]) => [merged, own]));

  /** @param {any} message */
  const forHost = (message) => {
    const { method, params } = message ?? {};
    if (method === "tools/call" && params) {
      const name = hostNames.get(params.name) ?? toolPrefix + params.name;
      return { ...message, params: { ...params, name } };
    }
    if (method === "resources/read" && params && uriStart && !params.uri?.startsWith(uriStart)) {
      return { ...message, params: { ...params, uri: withStart(params.uri, "ui://", uriStart) } };
    }
    return message;
  };

  /** @param {any} message */
  const restoreNames = (message) => {
    const tool = (message?.result?.hostContext ?? message?.params)?.toolInfo?.tool;
    if (tool) tool.name = ownNames.get(tool.name) ?? withStart(tool.name, toolPrefix, "");
    for (const contents of (uriStart && message?.result?.contents) || []) {
      contents.uri = withStart(contents.uri, uriStart ?? "", "ui://");
    }
  };

  const standIn = {
    /** @type {(message: unknown, ...rest: [any]) => void} */
    postMessage: (message, ...rest) => host.postMessage(forHost(message), ...rest),
  };
  Object.defineProperty(window, "parent", { value: standIn, configurable: true });
  // This listener is the page's first, and the later ones get the same event.
  window.addEventListener(
    "message",
    (event) => {
      if (event.source !== host) return;
      Object.defineProperty(event, "source", { value: standIn, configurable: true });
      restoreNames(event.data);
    },
    true,
  );
};
