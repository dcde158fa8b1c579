import { run } from 'shardline/local';
import { runTest } from 'shardline/testing';
import { expect, test } from 'vitest';
import { toJson } from '../../dist/formats/json/stringify.js';
import { graphOf } from '../../dist/pipeline/pipeline.js';
import { loadConfig } from '../../dist/planner/config/load.js';
import { makePlan } from '../../dist/planner/planner.js';
import { type Case, configOf, nodesWithSinks, pipelineOf } from './case.js';
import { type Files, holds, runCase, seeds } from './compare.js';
import { drawCase } from './draw.js';
import { STEPS } from './draw-step.js';

const linesOf = (text: string) => text.split('\n').slice(0, -1);

async function lanesAgree(testCase: Case, files: Files): Promise<void> {
  const expected = await runCase(testCase, files, 'sequential');
  // Only `on_error: fail` may stop a drawn pipeline.
  expect(expected.failure ?? 'step "" failed').toMatch(/^step "\w*" failed/);
  expect(await runCase(testCase, files, 'lanes')).toEqual(expected);
}

test.each(seeds(320))('seed %i gives the sequential bytes and counts in lanes', (seed) =>
  holds(drawCase(seed), lanesAgree),
);

// Where only fixed windows read the clock, lanes skip most of its moves. Few of the pipelines above are like that.
test.each(seeds(60))('seed %i of a few windows in large batches gives the sequential bytes', (seed) => {
  const without = Object.keys(STEPS).filter((kind) => kind !== 'aggregate' && kind !== 'union');
  return holds({ ...drawCase(seed, { without, maxSteps: 3, maxSources: 2 }), batchSize: 1000 }, lanesAgree);
});

test.each(seeds(60))("seed %i gives the same records under ordering: none, and each key's in order", (seed) => {
  const drawn = drawCase(seed, { without: ['forEach'], policies: ['dead_letter', 'skip'] });
  // Some steps must have one lane to keep this order, and the planner rightly refuses to give them more.
  const nodes = drawn.nodes.map(({ config: { parallelism: _, ...config }, ...node }) => ({ ...node, config }));
  return holds({ ...drawn, nodes, settings: { ...drawn.settings, ordering: 'none' } }, async (testCase, files) => {
    const expected = await runCase(testCase, files, 'sequential');
    const actual = await runCase(testCase, files, 'lanes');
    expect(actual.failure).toBeUndefined();
    expect(linesOf(actual.deadLetters).sort()).toEqual(linesOf(expected.deadLetters).sort());
    for (const sink of nodesWithSinks(testCase).filter((node) => node.kind === 'sink')) {
      const key = testCase.nodes.find((node) => node.name === sink.inputs[0])?.keyedBy;
      // Sorting is stable, so lines of one key stay in their order. The JSON of null and 1 also stands for NaN and 1n.
      const rank = (line: string) => {
        const values = key?.map((field) => JSON.parse(line)[field] ?? null);
        return values && !values.includes(null) && !values.includes(1) ? JSON.stringify(values) : line;
      };
      const byKey = (text: string) =>
        linesOf(text).sort((a, b) => Number(rank(a) > rank(b)) - Number(rank(a) < rank(b)));
      expect(byKey(actual.outputs[sink.name]), sink.name).toEqual(byKey(expected.outputs[sink.name]));
    }
  });
});

test('the first 100 seeds already cover every step kind, routing, ordering, outcome and cause of a dead letter', async () => {
  const seen = new Set<string>();
  for (let seed = 1; seed <= 100; seed++) {
    await holds(drawCase(seed), async (testCase, files) => {
      const graph = graphOf(pipelineOf(testCase));
      const plan = makePlan(graph, await loadConfig(undefined, configOf(testCase), graph), { target: 'threads' });
      for (const { routing, ordering } of plan.segments) seen.add(routing).add(ordering);
      const { state, counts, deadLetters } = await runCase(testCase, files, 'sequential');
      seen.add(state);
      for (const step of graph.steps) if (counts[step.name]?.out > 5) seen.add(step.kind);
      for (const line of linesOf(deadLetters)) seen.add(JSON.parse(line).code);
    });
  }
  const wanted = [
    ...Object.keys(STEPS),
    'enrich',
    ...['hash', 'single', 'round-robin', 'seqno', 'seqno+pulses', 'relaxed-seqno+pulses', 'done', 'failed'],
    ...['unreadable', 'schema', 'time', 'key', 'error', 'late'],
  ];
  expect(wanted.filter((name) => !seen.has(name))).toEqual([]);
});

test.each(seeds(30))('seed %i passes the checks of the testing kit, which change no result', (seed) =>
  holds(drawCase(seed, { policies: ['dead_letter', 'skip'] }), async (testCase) => {
    const pipeline = pipelineOf(testCase);
    const sources = testCase.nodes.filter((node) => node.inputs.length === 0);
    const arrays = sources.map(({ name, args }) => {
      const lines = testCase.lines[name].filter((line) => line.startsWith('{"'));
      return [name, args.includes("'text'") ? lines : lines.map((line) => JSON.parse(line))] as const;
    });
    const config = configOf(testCase);
    const inputs = Object.fromEntries(arrays.map(([name, records]) => [name, { records }]));
    const expected = await run(pipeline, { inputs, config, sequential: true }).wait();
    const { outputs, deadLetters } = await runTest(pipeline, Object.fromEntries(arrays), { config });
    for (const [sink, text] of Object.entries(expected.outputs))
      expect(outputs[sink].map((record) => toJson(record))).toEqual(linesOf(text));
    expect(deadLetters.map((letter) => toJson(letter))).toEqual(linesOf(expected.deadLetters));
  }),
);
