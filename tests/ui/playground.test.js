// The suites run in one process, so that they share a browser.

import "./suites/chat.js";
import "./suites/inspector.js";
import "./suites/knowledge.js";
import "./suites/access.js";
