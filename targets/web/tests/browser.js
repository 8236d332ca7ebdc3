/** Starts headless Chromium: the one that $CHROMIUM names, or else the one on the PATH. */
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const OFFLINE = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--no-proxy-server",
];

export function launch(args = []) {
  const found = execFileSync("which", [process.env.CHROMIUM ?? "chromium"], { encoding: "utf8" });
  return chromium.launch({ executablePath: found.trim(), args: [...OFFLINE, ...args] });
}
