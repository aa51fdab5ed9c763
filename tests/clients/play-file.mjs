// Plays files in headless Chromium, with no player around them: node play-file.mjs CHROMIUM FILE...
import { pathToFileURL } from "node:url";
import { launch } from "./browser.mjs";

const [chromium, ...files] = process.argv.slice(2);

function play() {
  const video = document.querySelector("video");
  video.muted = true;
  video.playbackRate = 4;
  return new Promise((done) => {
    const finish = () =>
      done({ ended: video.ended, seconds: video.currentTime, error: video.error?.message ?? null });
    video.addEventListener("ended", finish);
    video.addEventListener("error", finish);
    setTimeout(finish, 60000);
    video.play().catch(finish);
  });
}

const browser = await launch(chromium);
try {
  const page = await browser.newPage();
  const seen = [];
  for (const file of files) {
    await page.goto(pathToFileURL(file).href);
    seen.push(await page.evaluate(play));
  }
  console.log(JSON.stringify(seen));
} finally {
  await browser.close();
}
