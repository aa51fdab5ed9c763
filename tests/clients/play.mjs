// Plays a package in headless Chromium: node play.mjs CHROMIUM FOLDER MANIFEST
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { launch } from "./browser.mjs";

const [chromium, folder, manifest] = process.argv.slice(2);
const isHls = manifest.endsWith(".m3u8");
const player = isHls ? "hls.js/dist/hls.min.js" : "dashjs/dist/modern/umd/dash.all.min.js";

const server = createServer(async (request, response) => {
  if (request.url === "/") return response.end("<!doctype html><video muted></video>");
  const data = await readFile(join(folder, basename(request.url))).catch(() => null);
  const range = /bytes=(\d+)-(\d+)/.exec(request.headers.range ?? "");
  response.statusCode = data ? (range ? 206 : 200) : 404;
  response.end(data && range ? data.subarray(+range[1], +range[2] + 1) : data);
});
await new Promise((done) => server.listen(0, "127.0.0.1", done));

// It starts on the lowest rung with little in its buffer, and then asks for the highest.
function play(manifest, isHls) {
  const video = document.querySelector("video");
  const seen = { heights: [], errors: [] };
  let describe, climb;
  if (isHls) {
    const hls = new Hls({ startLevel: 0, maxBufferLength: 1, maxMaxBufferLength: 1 });
    hls.on(Hls.Events.ERROR, (_, error) => error.fatal && seen.errors.push(error.details));
    hls.on(Hls.Events.MANIFEST_PARSED, () => (hls.loadLevel = 0));
    hls.loadSource(manifest);
    hls.attachMedia(video);
    climb = () => (hls.loadLevel = hls.levels.length - 1);
    describe = () => [hls.audioTracks, hls.subtitleTracks];
  } else {
    const dash = dashjs.MediaPlayer().create();
    const buffer = { bufferTimeDefault: 1, bufferTimeAtTopQuality: 1, fastSwitchEnabled: false };
    const abr = { autoSwitchBitrate: { video: false }, initialBitrate: { video: 1 } };
    dash.updateSettings({ streaming: { buffer, abr } });
    dash.on("error", (event) => seen.errors.push(event.error.message));
    dash.initialize(video, manifest, false);
    const top = () => dash.getRepresentationsByType("video").length - 1;
    climb = () => dash.setRepresentationForTypeByIndex("video", top());
    describe = () => ["audio", "text"].map((kind) => dash.getTracksFor(kind));
  }
  video.addEventListener("resize", () => seen.heights.push(video.videoHeight));
  video.addEventListener("playing", climb, { once: true });
  video.addEventListener("canplay", () => video.play(), { once: true });
  return new Promise((done) => {
    const finish = () => {
      const [audio, subtitles] = describe().map((tracks) => tracks.map((each) => each.lang));
      const cues = [...video.textTracks].flatMap((track) => [...(track.cues ?? [])]);
      done({
        ...seen,
        audio,
        subtitles,
        cues: cues.map((cue) => cue.text),
        ended: video.ended,
        seconds: video.currentTime,
        frames: video.getVideoPlaybackQuality().totalVideoFrames,
        soundBytes: video.webkitAudioDecodedByteCount,
      });
    };
    video.addEventListener("ended", finish);
    video.addEventListener("error", finish);
    setTimeout(finish, 60000);
  });
}

const browser = await launch(chromium);
try {
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}/`);
  await page.addScriptTag({ path: fileURLToPath(new URL(`node_modules/${player}`, import.meta.url)) });
  console.log(JSON.stringify(await page.evaluate(play, manifest, isHls)));
} finally {
  await browser.close();
  server.close();
}
