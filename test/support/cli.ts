import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { afterAll } from 'vitest';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const MAIN = join(ROOT, 'dist/cli/main.js');

const folders = [];
const children = [];

afterAll(() => {
  for (const child of children.splice(0)) child.kill('SIGKILL');
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
});

/** A folder holding these files, removed when the test file ends. */
export function project(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'shardline-test-'));
  folders.push(folder);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** Starts the command. Its stdin stays open unless `stdin` is given; `stdout` and `stderr` grow as it runs. */
export function startShardline(args, { cwd = project(), stdin = undefined, env = {} } = {}) {
  const child = spawn(process.execPath, [MAIN, ...args], { cwd, env: { ...process.env, ...env } });
  children.push(child);
  const running = { child, stdout: '', stderr: '', exited: undefined };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      running[name] += text;
    });
  }
  child.stdin.on('error', () => {});
  if (stdin !== undefined) child.stdin.end(stdin);
  running.exited = new Promise((resolve) => {
    child.on('close', (code, signal) => resolve({ code, signal, stdout: running.stdout, stderr: running.stderr }));
  });
  return running;
}

/** Runs the command to its end. */
export function shardline(args, options = {}) {
  return startShardline(args, { stdin: '', ...options }).exited;
}

/** Polls until `check` gives something truthy, and returns that. The test's own timeout is the limit. */
export async function until(check) {
  for (;;) {
    const result = await check();
    if (result) return result;
    await sleep(20);
  }
}

export const jsonl = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join('');
export const parseJsonl = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
