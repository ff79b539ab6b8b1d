// Light or dark: the system's choice, until the reader makes another.

import { h, patch } from "./dom.js";
import { stored } from "./storage.js";
import { iconButton } from "./widgets.js";

const choice = stored("localStorage", "theme");
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function themeSwitch() {
  const element = h("span", "row");
  const show = () => {
    const system = systemIsDark.matches ? "dark" : "light";
    const theme = choice.get() || system;
    const other = theme === "dark" ? "light" : "dark";
    const toggle = () => {
      choice.set(other === system ? "" : other);
      show();
    };
    document.documentElement.dataset.theme = theme;
    patch(element, iconButton(other === "dark" ? "moon" : "sun", `Switch to the ${other} theme`, toggle));
  };
  systemIsDark.addEventListener("change", show);
  show();
  return element;
}
