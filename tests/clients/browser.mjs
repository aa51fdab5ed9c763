// Starts headless Chromium or Firefox, by the name of its program.
import puppeteer from "puppeteer-core";

export function launch(executablePath, options = {}) {
  const own = /firefox/.test(executablePath) ? { browser: "firefox" } : { args: ["--no-sandbox"] };
  return puppeteer.launch({ executablePath, ...own, ...options });
}
