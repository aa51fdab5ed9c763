// The lists around the picture. Names and messages go in as text, never as markup.
import { COLOURS, clock } from "plot";

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((each) => each || each === 0));
  return made;
}

// Encodes mostly differ in how their names end.
function shortened(name) {
  const letters = [...name];
  return letters.length > 30 ? `${letters.slice(0, 10).join("")}…${letters.slice(-19).join("")}` : name;
}

function scoreText(scores, value) {
  return value == null ? "not measured" : `${value.toFixed(scores.digits)} ${scores.unit}`.trim();
}

function listSources(about, choose) {
  const tab = (key, name, path, ...more) => {
    const parts = [element("kbd", {}, key), ...more, element("span", {}, shortened(name)), element("b")];
    return element("button", { title: path, onclick: () => choose(key) }, ...parts);
  };
  const tabs = about.encodes.map(({ name, path, bitrate_kbps: rate }, index) => {
    const swatch = element("span", { className: "swatch" });
    swatch.style.background = COLOURS[index];
    return tab(index + 1, name, rate ? `${path}, ${Math.round(rate)} kb/s` : path, swatch);
  });
  const reference = Object.assign(tab(0, "Reference", about.path), { hidden: !about.encodes[0].has_reference });
  byId("sources").replaceChildren(reference, ...tabs);
}

function listColumns(columns, chosen) {
  byId("metric").replaceChildren(...columns.map((name) => new Option(name, name, false, name === chosen)));
}

function showMeans(encodes, scores) {
  [...byId("sources").querySelectorAll("b")].slice(1).forEach((place, index) => {
    const [own, { trusted, warnings }] = [scores[index], encodes[index]];
    place.textContent = (!trusted ? "not trusted" : own ? scoreText(own, own.mean) + (own.leaves_out_frames ? ", without its missing frames" : "") : "") + (warnings.length ? " ⚠" : "");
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
  const marks = encode.marks.map(({ code, start, end }) =>
    chip(start, end, { className: "mark", title: encode.warnings.find((each) => each.code === code).message }, clock(start), " ", code.replaceAll("_", " ")));
  const heading = (text, items) => (items.length ? [element("span", {}, text), ...items] : []);
  byId("moments").replaceChildren(...marks.slice(0, 2), ...heading("Worst", worst), ...heading("More warnings", marks.slice(2)));
}

function listNotes(encode, more) {
  const warnings = encode.warnings.map(({ code, message }) => `${code}: ${message}`);
  const codes = encode.warnings.map(({ code }) => code).join(", ");
  const notes = [encode.text, ...warnings, ...encode.notes, `Report ${encode.report_id}`];
  byId("summary").textContent = [more, `${codes && `Warnings: ${codes}. `}How ${shortened(encode.name)} was measured`].filter(Boolean).join(" ");
  byId("notes").replaceChildren(...notes.filter(Boolean).map((text) => element("li", {}, text)));
  const doubts = encode.warnings.filter((each) => each.voids).map((each) => each.message);
  Object.assign(byId("distrust"), { hidden: !doubts.length, textContent: `This score cannot be trusted. ${doubts.join(" ")}` });
}

function showStatus(message, { failed = false, canRetry = false } = {}) {
  Object.assign(byId("status"), { hidden: !message, className: failed && message ? "failed" : "" });
  byId("message").textContent = message ?? "";
  byId("retry").hidden = !canRetry;
}

export { byId, scoreText, listSources, listColumns, showMeans, listMoments, listNotes, showStatus };
