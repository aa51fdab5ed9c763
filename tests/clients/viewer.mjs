// Drives the viewer in a headless browser: node viewer.mjs BROWSER PLAN_JSON
//
// The plan has a `url`, or an `app` with a server's command and a call; a `folder` for pictures;
// and `steps`. After each step it notes what the page says, once the page has settled, or at once
// if the plan `isRestless`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hostApp } from "./app-host.mjs";
import { launch } from "./browser.mjs";

const [program, json] = process.argv.slice(2);
const plan = JSON.parse(json);
const seen = { steps: [], problems: [], requests: [] };

function read() {
  const text = (selector) => [...document.querySelectorAll(selector)].map((each) => each.textContent);
  const status = document.getElementById("status");
  return {
    labels: text("#left, #right").filter(Boolean),
    remark: text("#remark")[0],
    status: status.hidden ? null : text("#message")[0],
    sources: text("#sources button"),
    moments: text("#moments button:enabled"),
    zoom: text("#zoom span")[0],
    metrics: text("#metric button"),
    headings: text("#moments > span"),
    scale: document.getElementById("heat").hidden ? null : text("#top")[0],
    notes: text("#notes li"),
    width: document.documentElement.scrollWidth,
    focus: document.activeElement.textContent,
  };
}

// Watching the network makes the browser copy every picture, which would spoil a timing.
const networkEnabled = !plan.steps.some(([name]) => ["time", "watch"].includes(name));
const [browser, started] = [await launch(program, { networkEnabled }), []];
try {
  const page = await browser.newPage();
  await page.setViewport({ width: 1280, height: 800, ...plan.viewport });
  page.on("pageerror", (error) => seen.problems.push(error.message));
  page.on("dialog", (dialog) => seen.problems.push(dialog.message()) && dialog.dismiss());
  page.on("console", (line) => line.type() === "error" && seen.problems.push(line.text()));
  page.on("request", (request) => seen.requests.push(request.url().slice(0, 80)));
  const app = plan.app && (await hostApp(page, plan.app, seen));
  if (!app) await page.goto(plan.url);
  const frame = app?.frame ?? page.mainFrame();
  const settle = () => frame.waitForSelector('#stage[aria-busy="false"], #status.failed');
  const spot = async (selector, x = 0.5, y = 0.5) => {
    const box = await (await frame.$(selector)).boundingBox();
    return [box.x + x * box.width, box.y + y * box.height];
  };
  const actions = {
    async keys(...keys) {
      for (const key of keys) {
        const shifted = key.startsWith("Shift+");
        if (shifted) await page.keyboard.down("Shift");
        await page.keyboard.press(key.replace("Shift+", "").replace("Space", " "));
        if (shifted) await page.keyboard.up("Shift");
      }
    },
    click: async (...place) => page.mouse.click(...(await spot(...place))),
    async drag(selector, from, to) {
      await page.mouse.move(...(await spot(selector, ...from)));
      await page.mouse.down();
      await page.mouse.move(...(await spot(selector, ...to)), { steps: 4 });
      await page.mouse.up();
    },
    async shiftDrag(...places) {
      await page.keyboard.down("Shift");
      await actions.drag(...places);
      await page.keyboard.up("Shift");
    },
    async wheel(x, y, deltaY) {
      await page.mouse.move(...(await spot("#stage", x, y)));
      await page.mouse.wheel({ deltaY });
      await actions.wait(100);
    },
    // Two fingers move along a line through the middle of the stage. It notes the zoom as they go.
    async pinch(from, to) {
      const [[x, y], zooms] = [await spot("#stage"), []];
      const fingers = [await page.touchscreen.touchStart(x - from, y), await page.touchscreen.touchStart(x + from, y)];
      for (let step = 1; step <= 5; step++) {
        for (const [n, finger] of fingers.entries()) await finger.move(x + (2 * n - 1) * (from + ((to - from) * step) / 5), y);
        await actions.wait(40);
        zooms.push((await frame.evaluate(read)).zoom);
      }
      for (const finger of fingers) await finger.end();
      return zooms;
    },
    reload: () => page.reload(),
    until: (text) => frame.waitForFunction((text) => new RegExp(text).test(document.body.innerText), {}, text),
    signal: (pid, name) => process.kill(pid, name),
    // Starts another viewer, and waits for its link.
    async start(command, ...args) {
      started.push(spawn(command, args, { stdio: ["ignore", "pipe", "inherit"] }));
      const ended = once(started.at(-1), "exit").then(() => Promise.reject(new Error("The viewer did not start")));
      await Promise.race([ended, new Promise((done) => started.at(-1).stdout.on("data", (text) => /http/.test(text) && done()))]);
    },
    wait: (ms) => new Promise((done) => setTimeout(done, ms)),
    write: (path) => writeFile(path, "changed"),
    // What is really on the screen, with and without the labels over it.
    page: (name) => page.screenshot({ path: join(plan.folder, `${name}.png`) }),
    async stage(name) {
      const show = (visibility) => frame.$$eval(".label, #heat, #wipe", (all, to) => all.forEach((each) => (each.style.visibility = to)), visibility);
      await show("hidden");
      await (await frame.$("#stage")).screenshot({ path: join(plan.folder, `${name}.png`) });
      await show("");
    },
    plot: async (name) => (await frame.$("#plot")).screenshot({ path: join(plan.folder, `${name}.png`) }),
    // Each frame that is shown over some time, with when, and the greys on the stage at some places.
    // Keys are pressed meanwhile, at even intervals.
    async watch(ms, places = [], keys = []) {
      const watching = frame.evaluate((ms, places) => new Promise((done) => {
        const [label, stage, shown] = [document.getElementById("left"), document.getElementById("stage"), []];
        const greyAt = ([x, y]) => stage.getContext("2d").getImageData(x * stage.width, y * stage.height, 1, 1).data[1];
        new MutationObserver(() => {
          const number = +/Frame (\d+)/.exec(label.textContent)[1];
          if (number !== shown.at(-1)?.frame) shown.push({ frame: number, ms: performance.now(), greys: places.map(greyAt) });
        }).observe(label, { childList: true });
        setTimeout(() => done(shown), ms);
      }), ms, places);
      for (const key of keys) await actions.wait(ms / (keys.length + 1)).then(() => page.keyboard.press(key));
      return watching;
    },
    // For each key, the milliseconds from its event to the first paint with the new picture.
    async time(keys, pause) {
      const times = [];
      for (const key of keys) {
        await actions.wait(pause);
        await frame.evaluate(() => void (window.timed = new Promise((done) => addEventListener("keydown", function look({ timeStamp }) {
          const isBusy = document.getElementById("stage").ariaBusy === "true";
          if (isBusy) setTimeout(look, 1, { timeStamp });
          else requestAnimationFrame(() => setTimeout(() => done(performance.now() - timeStamp)));
        }, { once: true }))));
        await page.keyboard.press(key);
        times.push(await frame.evaluate(() => window.timed));
      }
      return times;
    },
  };
  await settle();
  for (const [name, ...values] of plan.steps) {
    const result = await actions[name](...values);
    await actions.wait(app ? 200 : 20); // a frame in another process gets its events late
    if (!plan.isRestless) await settle();
    seen.steps.push({ ...(await frame.evaluate(read)), result: Array.isArray(result) ? result : undefined });
  }
  await app?.close();
  console.log(JSON.stringify(seen));
} finally {
  for (const each of started) each.kill();
  await browser.close();
}
