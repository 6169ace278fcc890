// @ts-check
// Connects a view to its host, by JSON-RPC over `postMessage`.
{
  /**
   * @typedef {object} Handlers
   * @property {(input: any) => void} [onInput] Gets the tool's arguments.
   * @property {(result: any) => void} [onResult] Gets the tool's result, if it is a success.
   * @property {(message: string) => void} [onError] Gets why the call failed or was cancelled.
   * @property {(context: any) => void} [onContext] Gets the host's context, and each change of it.
   * @property {() => unknown} [onTeardown] Runs before the host removes the view, which waits for it.
   */

  const root = document.documentElement;

  /** @param {any} result */
  // oxlint-disable-next-line consistent-function-scoping -- Outside the block it would be a global of the page.
  const textOf = (result) =>
    (result.content ?? []).flatMap((/** @type {any} */ block) => block.text ?? []).join("\n");

  /** @param {any} changes What has changed in the host's context. */
  const followStyle = ({ theme, styles, containerDimensions: box }) => {
    if (theme) root.style.colorScheme = root.dataset.theme = theme;
    for (const [name, value] of Object.entries(styles?.variables ?? {})) {
      root.style.setProperty(name, value ?? "");
    }
    if (styles?.css?.fonts) {
      const fonts = document.getElementById("tenon-fonts") ?? document.createElement("style");
      document.head.append(Object.assign(fonts, { id: "tenon-fonts", textContent: styles.css.fonts }));
    }
    if (box) root.style.height = box.height ? "100vh" : "";
  };

  /** @param {(size: { width: number, height: number }) => void} report */
  const followSize = (report) => {
    let last = "";
    const measure = () => {
      // A page that fills its frame would otherwise never report less than the frame's height.
      const { height: given } = root.style;
      root.style.height = "max-content";
      const size = { width: window.innerWidth, height: Math.ceil(root.getBoundingClientRect().height) };
      root.style.height = given;
      if (last !== JSON.stringify(size)) report(size);
      last = JSON.stringify(size);
    };
    const observer = new ResizeObserver(measure);
    for (const element of [root, document.body]) if (element) observer.observe(element);
  };

  /** @param {Handlers} handlers */
  const connect = ({ onInput, onResult, onError = console.error, onContext, onTeardown } = {}) => {
    const host = window.parent;
    /** @type {Map<unknown, (response: any) => void>} */
    const waiting = new Map();
    const context = {};
    let lastId = 0;

    // The view cannot know the origin of its host.
    /** @param {object} message */
    const send = (message) => host.postMessage({ jsonrpc: "2.0", ...message }, "*");

    /** @type {(method: string, params?: object) => Promise<any>} */
    const exchange = (method, params = {}) =>
      new Promise((resolve, reject) => {
        waiting.set(++lastId, ({ result, error }) =>
          error ? reject(Object.assign(new Error(error.message), { code: error.code })) : resolve(result),
        );
        send({ id: lastId, method, params });
      });

    /** @param {object} changes */
    const changeContext = (changes) => {
      followStyle(changes);
      Object.assign(context, changes);
      onContext?.(context);
    };

    /** @type {(method: string, params: any) => void} */
    const notice = (method, params) => {
      switch (method) {
        case "ui/notifications/tool-input":
          return onInput?.(params.arguments ?? {});
        case "ui/notifications/tool-result":
          return params.isError ? onError(textOf(params)) : onResult?.(params);
        case "ui/notifications/tool-cancelled":
          return onError(params.reason ?? "The call was cancelled.");
        case "ui/notifications/host-context-changed":
          return changeContext(params);
      }
    };

    /** @type {(id: unknown, method: string) => Promise<void>} */
    const answer = async (id, method) => {
      if (method !== "ping" && method !== "ui/resource-teardown") {
        return send({ id, error: { code: -32601, message: `Unknown method ${method}` } });
      }
      try {
        if (method !== "ping") await onTeardown?.();
      } finally {
        send({ id, result: {} });
      }
    };

    window.addEventListener("message", ({ source, data }) => {
      // Other frames can post here too.
      if (source !== host || data?.jsonrpc !== "2.0") return;
      if (!data.method) {
        waiting.get(data.id)?.(data);
        waiting.delete(data.id);
      } else if (data.id === undefined) notice(data.method, data.params ?? {});
      else void answer(data.id, data.method);
    });

    const ready = exchange("ui/initialize", {
      protocolVersion: "2026-01-26",
      appInfo: { name: document.title || "view", version: "1" },
      appCapabilities: {},
    }).then(({ hostContext }) => {
      send({ method: "ui/notifications/initialized", params: {} });
      followSize((params) => send({ method: "ui/notifications/size-changed", params }));
      return hostContext ?? {};
    });
    ready.then(changeContext, (error) => onError(error.message));

    /** @type {typeof exchange} */
    const request = (method, params) => ready.then(() => exchange(method, params));
    return {
      context,
      request,
      /** @type {(name: string, input?: object) => Promise<any>} */
      callTool: async (name, input = {}) => {
        const result = await request("tools/call", { name, arguments: input });
        if (result.isError) throw Object.assign(new Error(textOf(result)), { result });
        return result;
      },
      /** @param {string} uri */
      readResource: (uri) => request("resources/read", { uri }),
      /** @param {string} url */
      openLink: (url) => request("ui/open-link", { url }),
      /** @param {string} text */
      sendMessage: (text) => request("ui/message", { role: "user", content: [{ type: "text", text }] }),
      /** @param {string} text */
      updateModelContext: (text) => request("ui/update-model-context", { content: [{ type: "text", text }] }),
    };
  };

  Object.assign(window, { tenon: { connect } });
}
