import { Clocks, type SavedClocks } from '../../engine/clocks.js';
import { LETTERS } from '../../engine/lane-state.js';
import { ALL_GROUPS, loadSavepoint } from '../../engine/savepoint/load.js';
import type { Savepoint } from '../../engine/savepoint/reader.js';
import { statefulStep } from '../../engine/stateful-step.js';
import type { Graph } from '../../pipeline/graph.js';
import type { SequentialRun } from '../../pipeline/sequential.js';
import { isOutput } from '../../pipeline/step.js';
import { saveStateInParts } from '../../state/saved-state.js';

// The sequential run reads and writes the same savepoints as lanes do.

const statefulSteps = (graph: Graph, run: SequentialRun) =>
  graph.steps.flatMap((step) => statefulStep(step, run.memoryOf(step).store) ?? []);

export async function restoreSequential(graph: Graph, run: SequentialRun, savepoint: Savepoint): Promise<void> {
  await loadSavepoint(savepoint, statefulSteps(graph, run), ALL_GROUPS);
  const clocks = new Clocks(graph, graph.steps);
  clocks.restore(savepoint.clocksForOtherInput);
  for (const source of graph.sources.keys()) Object.assign(run.clockOf(source).state, clocks.ofSource(source)?.state);
  for (const step of graph.steps) run.memoryOf(step).outlet.clock = clocks.of(step);
}

/** `before` are the output numbers that the run started from. */
export function saveSequential(graph: Graph, run: SequentialRun, before: ReadonlyMap<string, number> | undefined) {
  const followers = graph.steps.filter(({ traits }) => traits.clockGrain !== undefined);
  const followed = followers.flatMap((step) => graph.sourcesOf(step));
  const clocks: SavedClocks = {
    sources: new Map(followed.map((source) => [graph.sources[source].name, run.clockOf(source).state])),
    steps: new Map(followers.map((step) => [step.name, run.memoryOf(step).outlet.clock])),
  };
  const given: [string, number][] = [
    ...graph.steps.filter(isOutput).map(({ name }): [string, number] => [name, run.counts[name].in]),
    [LETTERS, Object.values(run.counts).reduce((sum, { dead }) => sum + dead, 0)],
  ];
  const numbers = new Map(given.map(([name, count]) => [name, count + (before?.get(name) ?? 0)]));
  // Each reader of a table has all its rows, with stamps that do not compare with another reader's. So one is saved.
  const steps = new Map(statefulSteps(graph, run).map((step) => [step.name, step]));
  return saveStateInParts([...steps.values()], { clocks, numbers });
}
