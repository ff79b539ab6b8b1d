// Writes the page's libraries into src/ui/vendor, at the versions in package-lock.json.

import { readFile, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";

const HERE = fileURLToPath(new URL(".", import.meta.url));
const VENDOR = join(HERE, "../../src/ui/vendor");
const EXTENSIONS = {
  table: "Table",
  strikethrough: "Strikethrough",
  "task-list-item": "TaskListItem",
  "autolink-literal": "AutolinkLiteral",
};
const BUNDLES = {
  "micromark.js": [
    'export { fromMarkdown } from "mdast-util-from-markdown";',
    ...Object.entries(EXTENSIONS).flatMap(([name, symbol]) => [
      `export { gfm${symbol} } from "micromark-extension-gfm-${name}";`,
      `export { gfm${symbol}FromMarkdown } from "mdast-util-gfm-${name}";`,
    ]),
  ],
  "temml.js": ['export { default } from "temml";'],
};

const packages = new Set();
for (const [name, lines] of Object.entries(BUNDLES)) {
  const { metafile } = await build({
    stdin: { contents: lines.join("\n"), resolveDir: HERE },
    absWorkingDir: HERE,
    outfile: join(VENDOR, name),
    // The browser's variant reads entities through innerHTML, which the page's policy forbids.
    conditions: ["worker"],
    bundle: true,
    format: "esm",
    minify: true,
    lineLimit: 400,
    metafile: true,
  });
  for (const [file, { bytesInOutput }] of Object.entries(Object.values(metafile.outputs)[0].inputs)) {
    const folder = /^.*node_modules\/[^/]+/.exec(file)?.[0];
    if (folder && bytesInOutput > 0) packages.add(join(HERE, folder));
  }
}

// The page loads no fonts.
const style = await readFile(join(HERE, "node_modules/temml/dist/Temml-Local.css"), "utf8");
await writeFile(join(VENDOR, "temml.css"), style.replace(/^[^]*?@font-face \{[^}]*\}\s*/, ""));

const licences = [...packages].toSorted().map(async (folder) => {
  const { name, version } = JSON.parse(await readFile(join(folder, "package.json"), "utf8"));
  const file = (await readdir(folder)).find((entry) => /^licen[sc]e/i.test(entry));
  return `== ${name} ${version}\n\n${(await readFile(join(folder, file), "utf8")).trim()}\n`;
});
await writeFile(join(VENDOR, "LICENSES.txt"), (await Promise.all(licences)).join("\n"));
