import { expect, test } from 'vitest';
import { graphOf } from '../../dist/pipeline/pipeline.js';
import { parseConfig } from '../../dist/planner/config/parse.js';
import type { Plan } from '../../dist/planner/plan.js';
import { makePlan } from '../../dist/planner/planner.js';
import { Random } from '../../examples/random.js';
import { type Case, configOf, pipelineOf } from '../property/case.js';
import { holds, runCase, seeds } from '../property/compare.js';
import { drawCase } from '../property/draw.js';

/** A random pipeline in which tags take the place of cuts, which they would often contradict. */
function tagged(seed: number): Case {
  const [drawn, random] = [drawCase(seed), new Random(seed + 1e6)];
  const nodes = drawn.nodes.map(({ config: { on_error }, ...node }) => {
    const isTagged = node.inputs.length > 0 && random.chance(0.4);
    return { ...node, config: { on_error, colocate: isTagged ? random.pick(['x', 'y']) : undefined } };
  });
  return { ...drawn, nodes };
}

function planOf(testCase: Case, target: Plan['target']): Plan {
  const graph = graphOf(pipelineOf(testCase));
  return makePlan(graph, parseConfig(JSON.stringify(configOf(testCase)), { file: 'drawn', graph, env: {} }), {
    target,
  });
}

test.each(seeds(60))('seed %i keeps each tag in one segment, and gives the sequential bytes', (seed) =>
  holds(tagged(seed), async (testCase, files) => {
    for (const target of ['lambda', 'threads'] as const) {
      const { segments, hops, steps } = planOf(testCase, target);
      const placeOf = (step: string) => segments.findIndex((segment) => segment.steps.includes(step));
      expect(segments.flatMap((segment) => segment.steps).sort()).toEqual(steps.map((step) => step.name).sort());
      expect(hops.filter((hop) => placeOf(hop.from) >= placeOf(hop.to))).toEqual([]);
      for (const tag of ['x', 'y']) {
        const places = testCase.nodes.filter((node) => node.config.colocate === tag).map((node) => placeOf(node.name));
        expect(new Set(places).size).toBeLessThanOrEqual(1);
      }
    }
    expect(await runCase(testCase, files, 'lanes')).toEqual(await runCase(testCase, files, 'sequential'));
  }),
);
