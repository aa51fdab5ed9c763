// Says how pages look: node page.mjs BROWSER [FILE WIDTH MEDIUM]...
//
// MEDIUM is light, dark, or print, which prints from a dark screen.
// With KEEP_PICTURES set, each look leaves a picture beside its file.
import { pathToFileURL } from "node:url";
import { launch } from "./browser.mjs";

function read() {
  const isShown = (each) => each.getBoundingClientRect().width > 0;
  const lettering = [...document.querySelectorAll("svg text")].filter(isShown);
  return {
    width: document.documentElement.scrollWidth,
    text: document.body.innerText,
    plotted: lettering.map((each) => each.textContent),
    smallestLettering: Math.min(...lettering.map((each) => parseFloat(getComputedStyle(each).fontSize) * Math.hypot(each.getScreenCTM().a, each.getScreenCTM().b))),
    pictures: [...document.images].filter((each) => each.naturalWidth).map((each) => each.alt),
    paper: getComputedStyle(document.body).backgroundColor,
    ink: getComputedStyle(document.body).color,
  };
}

const [program, ...words] = process.argv.slice(2);
const [browser, seen] = [await launch(program), []];
try {
  while (words.length) {
    const [[file, width, medium], page] = [words.splice(0, 3), await browser.newPage()];
    await page.setViewport({ width: +width, height: 800 });
    if (medium !== "light") await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: "dark" }]);
    if (medium === "print") await page.emulateMediaType("print");
    await page.goto(pathToFileURL(file).href);
    seen.push(await page.evaluate(read));
    if (process.env.KEEP_PICTURES) await page.screenshot({ path: `${file}-${width}-${medium}.png`, fullPage: true });
  }
  console.log(JSON.stringify(seen));
} finally {
  await browser.close();
}
