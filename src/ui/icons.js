// Line icons on a 16 by 16 grid.

const SVG = "http://www.w3.org/2000/svg";

const PATHS = {
  alert: "M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.01",
  back: "M13 8H3M7 4 3 8l4 4",
  chat: "M2.5 3h11v8h-6l-3 2.5V11h-2z",
  check: "M3 8.5 6.5 12 13 4.5",
  close: "M4 4l8 8M12 4l-8 8",
  columns: "M2 3h12v10H2zM6 3v10M10 3v10",
  copy: "M6 6h7.5v7.5H6zM10 6V2.5H2.5V10H6",
  download: "M8 2.5V10M5 7l3 3 3-3M3 13.5h10",
  file: "M3.5 2h6l3 3v9h-9zM6 8h4M6 11h4",
  key: "M8 10.5a2.75 2.75 0 1 1-5.5 0 2.75 2.75 0 0 1 5.5 0M7.2 8.5l6-6M11 4.7l2 2",
  link: "M7 3.5H3V13h9.5V9M9.5 2.5h4v4M13.5 2.5 7.5 8.5",
  moon: "M13.5 9.5A5.8 5.8 0 1 1 6.5 2.5a5 5 0 0 0 7 7",
  options: "M2.5 5h11M2.5 11h11M6 3v4M10 9v4",
  plus: "M8 3v10M3 8h10",
  pulse: "M1.5 8h3l2-5 3 10 2-5h3",
  question: "M5.3 5.8a2.8 2.8 0 1 1 4.2 2.4c-.9.5-1.5 1-1.5 2M8 13v.01",
  search: "M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0M10.3 10.3l3.2 3.2",
  send: "M8 13V3M4 7l4-4 4 4",
  stop: "M4.5 4.5h7v7h-7z",
  sun:
    "M10.5 8a2.5 2.5 0 1 1-5 0 2.5 2.5 0 0 1 5 0M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1" +
    "M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  upload: "M8 10.5V3M5 6l3-3 3 3M3 13.5h10",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
