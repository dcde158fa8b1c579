import type { Graph } from '../../pipeline/graph.js';
import { mapSteps } from '../../pipeline/map-steps.js';
import { loadPipeline } from '../../pipeline/module/load.js';
import { graphOf } from '../../pipeline/pipeline.js';
import type { Step } from '../../pipeline/step.js';
import type { Project } from '../project.js';
import type { Repeat } from './checked-run.js';

const NOT_DETERMINISTIC =
  'is not deterministic: a fresh run over the same input gave another result. ' +
  'Take time from the record, and look for random numbers, remote calls and global state.';
const HIDDEN_STATE =
  'keeps hidden state: its result depends on earlier calls, which another lane or a restart would not have seen. ' +
  'Keep that state in scan or process.';

/** A graph whose functions have never been called, and share no variable with another copy's. */
export async function freshGraph({ modulePath, file }: Project): Promise<Graph> {
  return graphOf(await loadPipeline(modulePath, file));
}

/** The steps whose hidden state the planner has seen, and keeps in one lane. */
export function narrowedSteps({ plan }: Project): string[] {
  return plan.steps.filter((step) => step.state === 'unknown').map((step) => step.name);
}

/** A fresh copy shows non-determinism. Two runs that share one copy show hidden state, as each disturbs the other's. */
export async function repeatsOf(project: Project): Promise<Repeat[]> {
  const [alone, shared, spare] = [await freshGraph(project), await freshGraph(project), await freshGraph(project)];
  const narrowed = narrowedSteps(project);
  const sharing = mapSteps(shared, (step) => (narrowed.includes(step.name) ? (spare.step(step.name) as Step) : step));
  return [
    { graphs: [alone], problem: NOT_DETERMINISTIC },
    { graphs: [shared, sharing], problem: HIDDEN_STATE },
  ];
}
