// The lists around the picture. Names and messages go in as text, never as markup.
import { clock } from "numbers";
import { COLOURS } from "plot";

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((each) => each || each === 0));
  return made;
}

function scoreText(scores, value) {
  return value == null ? "not measured" : `${value.toFixed(scores.digits)} ${scores.unit}`.trim();
}

function listSources(about, choose) {
  const tab = (key, name, path, ...more) => {
    const parts = [element("kbd", {}, key), ...more, element("span", {}, name), element("b")];
    return element("button", { title: path, onclick: () => choose(key) }, ...parts);
  };
  const tabs = about.encodes.map(({ label, path, bitrate_kbps: rate }, index) => {
    const swatch = element("span", { className: "swatch" });
    swatch.style.background = COLOURS[index];
    return tab(index + 1, label, rate ? `${path}, ${Math.round(rate)} kb/s` : path, swatch);
  });
  const reference = Object.assign(tab(0, "Reference", about.path), { hidden: !about.encodes[0].has_reference });
  byId("sources").replaceChildren(reference, ...tabs);
}

// Buttons, since an open drop-down list would take the keys for itself.
function listColumns(labels, choose) {
  const buttons = Object.entries(labels).map(([value, label]) => element("button", { value, title: value, onclick: () => choose(value) }, label, element("small")));
  byId("metric").replaceChildren(...buttons);
}

function showColumn(column, progress) {
  for (const button of byId("metric").children) {
    button.ariaPressed = button.value === column;
    button.lastChild.textContent = button.value === column ? progress : "";
  }
}

function showHeat(heat) {
  byId("heat").hidden = !heat;
  if (!heat) return;
  byId("colours").style.background = heat.gradient;
  byId("top").textContent = `${heat.top}+ of 255`;
  byId("gain").textContent = `×${heat.gain}`;
}

function meanText({ trusted, is_sample: isSample }, scores) {
  if (!trusted) return "not trusted";
  if (!scores) return "";
  const { mean, margin } = scores;
  const interval = margin === null ? "" : ` ± ${margin.toFixed(scores.digits)}`;
  return `${isSample ? "Estimate " : ""}${scoreText(scores, mean)}${interval}${scores.leaves_out_frames ? ", without its missing frames" : ""}`;
}

function showMeans(encodes, scores) {
  [...byId("sources").querySelectorAll("b")].slice(1).forEach((place, index) => {
    place.textContent = meanText(encodes[index], scores[index]) + (encodes[index].warnings.length ? " ⚠" : "");
  });
}

// `stopIn(start, end)` is a time there that has a picture, which an exported page may lack.
function listMoments(encode, scores, stopIn, seek) {
  const chip = (start, end, properties, ...parts) => {
    const time = stopIn(start, end);
    const button = element("button", { ...properties, disabled: time === undefined, onclick: () => seek(time) }, ...parts);
    button.dataset.time = time;
    return button;
  };
  const worst = (scores?.worst ?? []).map((row) =>
    chip(encode.times[row], encode.times[row], { title: `Frame ${encode.frames[row]}` }, clock(encode.times[row]), element("b", {}, scoreText(scores, scores.values[row]))));
  const warningOf = (code) => encode.warnings.find((each) => each.code === code);
  const marks = encode.marks.map(({ code, start, end }) =>
    chip(start, end, { className: "mark", title: warningOf(code).message }, clock(start), " ", warningOf(code).heading));
  const heading = (text, items) => (items.length ? [element("span", {}, text), ...items] : []);
  byId("moments").replaceChildren(...marks.slice(0, 2), ...heading(encode.is_sample ? "Worst of the sample" : "Worst", worst), ...heading(`${marks.length - 2} more`, marks.slice(2)));
}

function listNotes(encode, more) {
  const warnings = encode.warnings.map(({ heading, message, code }) => `${heading}. ${message} (${code})`);
  const headings = encode.warnings.map(({ heading }) => `${heading}. `).join("");
  const notes = [encode.text, ...warnings, ...encode.notes, `Report ${encode.report_id}`];
  byId("summary").textContent = [more, `${headings}How ${encode.label} was measured`].filter(Boolean).join(" ");
  byId("notes").replaceChildren(...notes.filter(Boolean).map((text) => element("li", {}, text)));
  const doubts = encode.warnings.filter((each) => each.voids).map((each) => each.message);
  Object.assign(byId("distrust"), { hidden: !doubts.length, textContent: `This score cannot be trusted. ${doubts.join(" ")}` });
}

function showStatus(message, { failed = false, canRetry = false } = {}) {
  Object.assign(byId("status"), { hidden: !message, className: failed && message ? "failed" : "" });
  byId("message").textContent = message ?? "";
  byId("retry").hidden = !canRetry;
}

export { byId, scoreText, listSources, listColumns, showColumn, showHeat, showMeans, listMoments, listNotes, showStatus };
