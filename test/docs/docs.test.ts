import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { graphOf } from '../../dist/pipeline/pipeline.js';
import { DEFAULT_CONFIG } from '../../dist/planner/config/config.js';
import { parseConfig } from '../../dist/planner/config/parse.js';
import { makePlan } from '../../dist/planner/planner.js';
import suspects from '../../examples/suspects/suspects.js';
import { typeCheck } from '../types/tsc.js';

const pages = ['.', 'docs', 'examples'].flatMap((dir) =>
  readdirSync(dir)
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(dir, name)),
);

const blocks = pages.flatMap((page) => {
  const text = readFileSync(page, 'utf8');
  return [...text.matchAll(/^```(\w*)\n(.*?)^```$/gms)].map(({ 1: language, 2: code, index }) => {
    const place = `${page}:${text.slice(0, index).split('\n').length}`;
    return { page, place, language, code, file: `${place.replace(/\W+/g, '-')}.ts` };
  });
});

// Anything else in a ts block is a fragment.
const modules = blocks.filter(({ language, code }) => language === 'ts' && code.startsWith('import'));
const pipelines = modules.filter(({ code }) => code.includes('export default'));
const scripts = modules.filter(({ code }) => code.includes("from 'node:assert") && !code.includes("from 'node:test'"));
const configs = blocks.filter(({ language, code }) => language === 'yaml' && /^(pipeline|env):/m.test(code));

let dir: string;
const load = (file: string) => import(join(dir, file));

beforeAll(() => {
  // Inside the package, so that 'shardline' names it.
  mkdirSync('.cache', { recursive: true });
  dir = resolve(mkdtempSync('.cache/docs-'));
  for (const { file, code } of [...pipelines, ...scripts]) writeFileSync(join(dir, file), code);
  copyFileSync('examples/suspects/suspects.ts', join(dir, 'suspects.ts'));
  writeFileSync(
    join(dir, 'tsconfig.json'),
    JSON.stringify({ extends: '../../test/types/tsconfig.json', include: ['*.ts'] }),
  );
});
afterAll(() => rmSync(dir, { recursive: true }));

test('the whole modules in the docs compile', () => {
  expect([pipelines, scripts, configs].map((found) => found.length > 0)).toEqual([true, true, true]);
  expect(typeCheck(dir)).toEqual({ status: 0, errors: '' });
});

test.each(scripts)('the assertions at $place hold', async ({ file }) => {
  await expect(load(file)).resolves.toBeDefined();
});

test.each(pipelines)('the pipeline at $place is valid and can be planned', async ({ file }) => {
  const graph = graphOf((await load(file)).default, { live: true });
  const planned = makePlan(graph, DEFAULT_CONFIG, { target: 'lambda' }).segments.flatMap((segment) => segment.steps);
  expect(planned.sort()).toEqual(graph.steps.map((step) => step.name).sort());
});

test.each(configs)(
  'the config at $place fits the suspects example or a pipeline on its page',
  async ({ page, place, code }) => {
    const own = await Promise.all(pipelines.filter((block) => block.page === page).map((block) => load(block.file)));
    const env = Object.fromEntries([...code.matchAll(/\$\{envvar:(\w+)/g)].map((match) => [match[1], 'value']));
    const problems = [suspects, ...own.map((module) => module.default)].map((pipeline) => {
      try {
        const graph = graphOf(pipeline, { live: true });
        return void makePlan(graph, parseConfig(code, { file: place, graph, env }), { target: 'lambda' });
      } catch (error) {
        return String(error);
      }
    });
    expect(problems, problems.join('\n')).toContain(undefined);
  },
);

test.each(pages)('every link in %s leads to a file, and to a heading in it', (page) => {
  const withoutCode = (file: string) => readFileSync(file, 'utf8').replace(/^```.*?^```$/gms, '');
  const anchorsOf = (file: string) =>
    [...withoutCode(file).matchAll(/^#+ (.*)/gm)].map((match) =>
      match[1]
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const links = [
    ...withoutCode(page)
      .replace(/`[^`\n]*`/g, '')
      .matchAll(/\]\((?!\w+:)([^)\s]+)\)/g),
  ].map((match) => match[1]);
  const broken = links.filter((link) => {
    const [path, anchor] = link.split('#');
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});
