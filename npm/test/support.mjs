// What the tests share. They run in a folder into which the tarballs are installed: see tests/packaging/node.rs.

import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

/** The folder that holds `node_modules`. */
export const installation = dirname(dirname(fileURLToPath(import.meta.url)));

export function write(dir, files) {
  for (const [path, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(dir, path)), { recursive: true });
    fs.writeFileSync(join(dir, path), content);
  }
  return dir;
}

export function folder(files = {}) {
  return write(fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'a prøject '))), files);
}

/** A repository with `files` committed on `main`. */
export function repository(files = {}) {
  const cwd = folder({ 'README.md': '# Widgets\n', ...files });
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=Ada', '-c', 'user.email=ada@example.com', ...args], { cwd });
  git('init', '--quiet', '--initial-branch=main');
  git('add', '.');
  git('commit', '--quiet', '--message=Start');
  return cwd;
}

/** Starts Node.js with `args`. Its `ended` gives what a user would see. */
export function node(args, { input = '', env, ...options } = {}) {
  const child = spawn(process.execPath, args, {
    cwd: installation,
    env: { ...process.env, ...env },
    ...options,
  });
  child.stdin.on('error', () => {}).end(input);
  const ended = Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return {
    child,
    ended: ended.then(([stdout, stderr, [code, signal]]) => ({ stdout, stderr, code, signal })),
  };
}

/** Runs `code` as a module in a process of its own, with the SDK as `sdk`. */
export function script(code, options) {
  return node(
    ['--input-type=module', '--eval', `import * as sdk from '@probelabs/visor/sdk';\n${code}`],
    options,
  );
}

/** Waits for something that another process brings about. */
export async function until(condition) {
  for (let tries = 0; tries < 6000; tries++) {
    const value = condition();
    if (value) return value;
    await setTimeout(10);
  }
  throw new Error(`it never happened: ${condition}`);
}

/** A step that never ends, and a promise of the ids of its process and of Visor's. */
export function endlessStep() {
  const file = join(folder(), 'ids');
  const step = { type: 'command', env: { IDS: file }, exec: 'echo $$ $PPID > "$IDS"; exec sleep 600' };
  const read = () => fs.existsSync(file) && fs.readFileSync(file, 'utf8').match(/^(\d+) (\d+)\n/);
  return { step, started: until(read).then((match) => match.slice(1).map(Number)) };
}

/** An orphan that has ended stays a zombie where nothing reaps it, as in a container. */
export function isRunning(id) {
  try {
    process.kill(id, 0);
    return process.platform !== 'linux' || !/\) Z /.test(fs.readFileSync(`/proc/${id}/stat`, 'utf8'));
  } catch {
    return false;
  }
}
