// Where the page gets its data. content.py lists the names.
//
// A source has document(name), picture(name, heat), and holds(name), which is false for what an
// exported page left out. A picture is a list of pieces, each a bitmap and its place. Only an error
// map comes with a `heat`, which colours it.

const bytesOf = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const failureOf = (said) => new Error(`${said.error}. ${said.hint ?? ""}`);

async function bitmapOf(text, heat) {
  const bitmap = await createImageBitmap(new Blob([bytesOf(text)]), { colorSpaceConversion: "none" });
  return heat ? heat.coloured(bitmap) : bitmap;
}

function unpacked(parts) {
  return new Response(new Blob(parts).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

class Source {
  atOnce = 2;
  opening = {};
  hasAddress = true;
  holds() {
    return true;
  }
  async open() {}
  tell() {}
}

function widen(rgb, rgba) {
  for (let to = 0, from = 0; to < rgba.length; to++, from += 3) rgba[to] = rgb[from] | (rgb[from + 1] << 8) | (rgb[from + 2] << 16) | (255 << 24);
}

function stopped() {
  throw new Error("The viewer has stopped. Run vmaf-host view again, and open the link that it shows.");
}

class ServerSource extends Source {
  #spare = [];

  async document(name) {
    return unpacked([await (await this.#get(name)).blob().catch(stopped)]);
  }
  async picture(name, heat) {
    const response = await this.#get(name);
    const [width, length] = ["Picture-Width", "Content-Length"].map((key) => +response.headers.get(key));
    const buffers = this.#spare.pop() ?? {};
    if (buffers.rgb?.length !== length || buffers.image.width !== width) {
      Object.assign(buffers, { rgb: new Uint8Array(length), image: new ImageData(width, length / (heat ? 1 : 3) / width) });
    }
    const [{ rgb, image }, reader] = [buffers, response.body.getReader()];
    for (let at = 0, piece; (piece = (await reader.read().catch(stopped)).value); at += piece.length) rgb.set(piece, at);
    const pixels = new Uint32Array(image.data.buffer);
    if (heat) for (let at = 0; at < length; at++) pixels[at] = heat.pixels[rgb[at]];
    else widen(rgb, pixels);
    const bitmap = await createImageBitmap(image, { premultiplyAlpha: "none" });
    this.#spare.push(buffers);
    return [{ bitmap, x: 0, y: 0 }];
  }
  async #get(name) {
    const response = await fetch(name).catch(stopped);
    if (response.ok) return response;
    throw response.status === 403 ? new Error(await response.text()) : failureOf(await response.json());
  }
}

class FileSource extends Source {
  isPartial = true;
  constructor(files) {
    super();
    this.files = files;
  }
  holds(name) {
    return name in this.files;
  }
  document(name) {
    return unpacked([bytesOf(this.files[name].data)]);
  }
  async picture(name, heat) {
    const { data, x, y } = this.files[name];
    return [{ bitmap: await bitmapOf(data, heat), x, y }];
  }
}

// Speaks MCP Apps to the client whose frame it is in.
class AppSource extends Source {
  atOnce = 1;
  hasAddress = false;
  #waiting = new Map();
  #count = 0;
  #host = {};
  #telling = 0;

  async open() {
    const result = new Promise((resolve, reject) => (this.result = { resolve, reject }));
    addEventListener("message", (event) => event.source === parent && this.#receive(event.data));
    const { hostContext, hostCapabilities } = await this.#ask("ui/initialize", {
      appInfo: { name: "vmaf-host viewer", version: "1" },
      appCapabilities: { availableDisplayModes: ["inline", "fullscreen"] },
      protocolVersion: "2026-01-26",
    });
    this.#host = hostContext ?? {};
    this.canEnlarge = this.#host.availableDisplayModes?.includes("fullscreen");
    this.#send({ method: "ui/notifications/initialized", params: {} });
    const height = Math.min(720, this.#host.containerDimensions?.maxHeight ?? Infinity);
    this.#send({ method: "ui/notifications/size-changed", params: { height } });
    const { reply } = this.#read(await result);
    if (hostCapabilities && !hostCapabilities.serverTools) throw new Error("This client does not let the viewer fetch frames.");
    const ids = (reply.encodes ?? [reply]).map((each) => each.report_id).filter(Boolean);
    if (!ids.length) throw new Error("The reply names no encode that was scored, so there is nothing to show.");
    this.reportIds = [...new Set(ids)].slice(0, 8);
    const count = reply.encodes?.length ?? 1;
    const note = count > this.reportIds.length && `Only ${this.reportIds.length} of the ${count} encodes are shown; the reply has the rest.`;
    this.opening = { frame: reply.frame_index, column: reply.metric, note };
  }

  async document(name) {
    return unpacked((await this.#parts(name)).map(({ reply }) => bytesOf(reply.data)));
  }

  async picture(name, heat) {
    const piece = async ({ reply, image }) => ({ bitmap: await bitmapOf(image.data, heat), x: 0, y: reply.y });
    return Promise.all((await this.#parts(name)).map(piece));
  }

  // Only where the person comes to rest.
  tell(text, structuredContent) {
    clearTimeout(this.#telling);
    const params = { content: [{ type: "text", text }], structuredContent };
    this.#telling = setTimeout(() => this.#ask("ui/update-model-context", params).catch(() => {}), 300);
  }

  async enlarge() {
    const mode = this.#host.displayMode === "fullscreen" ? "inline" : "fullscreen";
    this.#host.displayMode = (await this.#ask("ui/request-display-mode", { mode })).mode;
  }

  async #parts(name) {
    const get = async (part) => {
      const call = { name: "viewer_data", arguments: { report_ids: this.reportIds, name, part } };
      return this.#read(await this.#ask("tools/call", call));
    };
    // In turn, so that they go to the worker that has the frame decoded.
    const parts = [await get(0)];
    while (parts.length < parts[0].reply.parts) parts.push(await get(parts.length));
    return parts;
  }

  #read({ content, isError }) {
    const [text, image] = ["text", "image"].map((type) => content.find((each) => each.type === type));
    const reply = JSON.parse(text.text);
    if (isError) throw failureOf(reply);
    return { reply, image };
  }

  #receive({ id, method, params, result, error }) {
    if (method === "ui/notifications/tool-result") this.result.resolve(params);
    else if (method === "ui/notifications/tool-cancelled") this.result.reject(new Error("The call was cancelled."));
    else if (method === "ui/notifications/host-context-changed") Object.assign(this.#host, params);
    else if (method && id !== undefined) {
      const isKnown = ["ping", "ui/resource-teardown"].includes(method);
      this.#send(isKnown ? { id, result: {} } : { id, error: { code: -32601, message: "Unknown method" } });
    } else if (this.#waiting.has(id)) {
      this.#waiting.get(id)[error ? "reject" : "resolve"](error ? new Error(error.message) : result);
      this.#waiting.delete(id);
    }
  }

  #ask(method, params) {
    return new Promise((resolve, reject) => {
      this.#waiting.set(++this.#count, { resolve, reject });
      this.#send({ id: this.#count, method, params });
    });
  }

  #send(message) {
    parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
  }
}

function sourceFor({ source, files }) {
  return new { server: ServerSource, file: FileSource, app: AppSource }[source](files);
}

export { sourceFor };
