// Build the app into OUTPUT_DIRECTORY/app. Usage: node build.js [OUTPUT_DIRECTORY]

import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { gzipSync } from "node:zlib";
import { initWasm, Resvg } from "@resvg/resvg-wasm";
import esbuild from "esbuild";
import { loadCatalogues } from "./catalogues.js";

const PROJECT_DIRECTORY = import.meta.dirname;
const SOURCE_DIRECTORY = path.join(PROJECT_DIRECTORY, "src");
const MODULES_DIRECTORY = path.join(PROJECT_DIRECTORY, "node_modules");
const ONNX_RUNTIME_DIRECTORY = path.join(MODULES_DIRECTORY, "onnxruntime-web", "dist");
const DEFAULT_OUTPUT_DIRECTORY = path.join(PROJECT_DIRECTORY, "../src/leafscout/service/app/built");
const APP_DIRECTORY = path.resolve(process.argv[2] ?? DEFAULT_OUTPUT_DIRECTORY, "app");

const RUNTIME_PART_BYTES = 1024 * 1024; // about 260 KB after gzip
const ASSET_HASH_LENGTH = 8;
const ICON_SIZES_PX = [192, 512];
const LICENCE_SEPARATOR = `\n\n${"=".repeat(72)}\n\n`;

const bundledPackages = new Set(["onnxruntime-web"]);

function computeSha256(content) {
  return createHash("sha256").update(content).digest("hex");
}

/** Return the URL at which the service serves the absolute `filePath`. */
function getPublicUrl(filePath) {
  const segments = path.relative(APP_DIRECTORY, filePath).split(path.sep);
  return `/app/${segments.join("/")}`;
}

function listOutputFiles(subdirectory) {
  const directory = path.join(APP_DIRECTORY, subdirectory);
  return fs.readdirSync(directory).map((fileName) => path.join(directory, fileName));
}

function readSourceFile(relativePath) {
  return fs.readFileSync(path.join(SOURCE_DIRECTORY, relativePath), "utf8");
}

/** Write `content` to `relativePath` in the app's directory, and return its URL. */
function writeOutputFile(relativePath, content) {
  const filePath = path.join(APP_DIRECTORY, relativePath);
  fs.mkdirSync(path.dirname(filePath), { recursive: true });
  fs.writeFileSync(filePath, content);
  return getPublicUrl(filePath);
}

/** Write an immutable asset, whose file name includes a hash of `content`, and return its URL. */
function writeHashedAsset(fileName, content) {
  const { name, ext } = path.parse(fileName);
  const hash = computeSha256(content).slice(0, ASSET_HASH_LENGTH);
  return writeOutputFile(`assets/${name}-${hash}${ext}`, content);
}

/** Bundle `entryPoint` with the global `constants` substituted, and return the bundle's URL. */
async function bundleEntryPoint(entryPoint, constants = {}, esbuildOptions = {}) {
  const definitions = Object.entries(constants).map(([name, value]) => [
    name,
    JSON.stringify(value),
  ]);
  const { metafile } = await esbuild.build({
    absWorkingDir: PROJECT_DIRECTORY,
    entryPoints: [`src/${entryPoint}`],
    outdir: APP_DIRECTORY,
    publicPath: "/app",
    entryNames: "assets/[name]-[hash]",
    assetNames: "assets/[name]-[hash]",
    bundle: true,
    minify: true,
    metafile: true,
    charset: "utf8",
    format: "esm",
    target: ["chrome80", "firefox114", "safari16.4"],
    jsx: "automatic",
    jsxImportSource: "preact",
    legalComments: "none", // collected in licences.txt
    loader: { ".svg": "file" },
    define: Object.fromEntries(definitions),
    ...esbuildOptions,
  });
  // Metafile paths use forward slashes on every platform, and are relative to `absWorkingDir`.
  for (const inputPath of Object.keys(metafile.inputs)) {
    const [, packageName] = inputPath.match(/^node_modules\/((?:@[^/]+\/)?[^/]+)/) ?? [];
    if (packageName) {
      bundledPackages.add(packageName);
    }
  }
  const [bundlePath] = Object.entries(metafile.outputs).find(([, output]) => output.entryPoint);
  return getPublicUrl(path.resolve(PROJECT_DIRECTORY, bundlePath));
}

/** Split ONNX Runtime's WebAssembly into parts named by their SHA-256, like the service's graphs. */
function writeWasmRuntime() {
  const binary = fs.readFileSync(path.join(ONNX_RUNTIME_DIRECTORY, "ort-wasm-simd-threaded.wasm"));
  const digests = [];
  for (let offset = 0; offset < binary.length; offset += RUNTIME_PART_BYTES) {
    const part = binary.subarray(offset, offset + RUNTIME_PART_BYTES);
    const digest = computeSha256(part);
    writeOutputFile(`runtime/${digest}`, part);
    digests.push(digest);
  }
  return { size: binary.length, parts: digests };
}

async function writeWebManifest() {
  await initWasm(fs.readFileSync(path.join(MODULES_DIRECTORY, "@resvg/resvg-wasm/index_bg.wasm")));
  const iconSvg = readSourceFile("images/icon.svg");
  const icons = ICON_SIZES_PX.map((size) => {
    const png = new Resvg(iconSvg, { fitTo: { mode: "width", value: size } }).render().asPng();
    const src = writeOutputFile(`icon-${size}.png`, png);
    return { src, sizes: `${size}x${size}`, type: "image/png", purpose: "any maskable" };
  });
  const manifest = JSON.parse(readSourceFile("manifest.json"));
  writeOutputFile("manifest.webmanifest", JSON.stringify({ ...manifest, icons }));
}

/** Write index.html with each `{name}` placeholder replaced by `assetUrls[name]`. */
function writeIndexPage(assetUrls) {
  const html = readSourceFile("index.html").replace(/{(\w+)}/g, (_, name) => assetUrls[name]);
  writeOutputFile("index.html", html);
}

/** List the files that the service worker caches, in Workbox's format. */
function buildPrecacheManifest() {
  const unhashedEntries = ["index.html", "manifest.webmanifest", "icon-192.png"].map(
    (fileName) => ({
      url: `/app/${fileName.replace("index.html", "")}`,
      revision: computeSha256(fs.readFileSync(path.join(APP_DIRECTORY, fileName))),
    }),
  );
  const hashedEntries = listOutputFiles("assets").map((filePath) => ({
    url: getPublicUrl(filePath),
    revision: null,
  }));
  return [...unhashedEntries, ...hashedEntries];
}

function writeLicences() {
  const notices = [...bundledPackages].sort().map((packageName) => {
    const directory = path.join(MODULES_DIRECTORY, packageName);
    const { version, license } = JSON.parse(fs.readFileSync(path.join(directory, "package.json")));
    const licenceTexts = fs
      .readdirSync(directory)
      .filter((fileName) => /^(licen[cs]e|notice)/i.test(fileName))
      .map((fileName) => fs.readFileSync(path.join(directory, fileName), "utf8"));
    return [`${packageName} ${version}: ${license}`, ...licenceTexts].join("\n\n");
  });
  writeOutputFile("licences.txt", notices.join(LICENCE_SEPARATOR));
}

function compressOutputFiles() {
  for (const filePath of ["", "assets", "runtime"].flatMap(listOutputFiles)) {
    if (fs.statSync(filePath).isFile() && !filePath.endsWith(".png")) {
      fs.writeFileSync(`${filePath}.gz`, gzipSync(fs.readFileSync(filePath)));
    }
  }
}

async function buildApp() {
  fs.rmSync(APP_DIRECTORY, { recursive: true, force: true });
  const catalogues = loadCatalogues();
  const onnxRuntimeUrl = writeHashedAsset(
    "ort.js",
    fs.readFileSync(path.join(ONNX_RUNTIME_DIRECTORY, "ort.wasm.bundle.min.mjs")),
  );
  const constants = {
    CATALOGUES: catalogues,
    WASM_RUNTIME: writeWasmRuntime(),
    INFERENCE_WORKER_URL: await bundleEntryPoint(
      "photos/inference.worker.js",
      { ONNX_RUNTIME_URL: onnxRuntimeUrl },
      // esbuild reads an absolute `external` as a file path; a wildcard matches the import's text.
      { external: ["/app/assets/*"] },
    ),
    RESIZE_WORKER_URL: await bundleEntryPoint("photos/resize.worker.js"),
    QR_WORKER_URL: await bundleEntryPoint("photos/qr.worker.js"),
  };
  writeIndexPage({
    script: await bundleEntryPoint("main.jsx", constants),
    style: await bundleEntryPoint("app.css"),
  });
  await writeWebManifest();

  const classicScriptOptions = { entryNames: "[name]", format: "iife" };
  await bundleEntryPoint(
    "service-worker.js",
    { PRECACHE_MANIFEST: buildPrecacheManifest(), CATALOGUES: catalogues },
    classicScriptOptions,
  );
  await bundleEntryPoint("join-worker.js", {}, classicScriptOptions);
  await bundleEntryPoint("enter.js", {}, classicScriptOptions);
  writeLicences();
  compressOutputFiles();
}

await buildApp();
