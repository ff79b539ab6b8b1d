// The suites run in one process, so that they share a browser.

import "./suites/chat.js";
import "./suites/verdicts.js";
import "./suites/rendering.js";
import "./suites/options.js";
import "./suites/inspector.js";
import "./suites/knowledge.js";
import "./suites/uploads.js";
import "./suites/access.js";
