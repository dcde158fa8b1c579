import { messageOf } from '../../base/errors.js';
import type { Graph } from '../../pipeline/graph.js';
import { namesState, schemaOf } from '../../pipeline/step.js';
import { checkHeaders } from '../../state/saved-state.js';
import { type Savepoint, unusable } from './reader.js';

/**
 * Refuses a savepoint that the pipeline could only start from by losing or misreading something. Returns the notes on
 * its state. `dropState` names the steps that the pipeline no longer has, and whose state may be left behind.
 */
export function checkSavepoint(savepoint: Savepoint, graph: Graph, dropState: readonly string[] = []): string[] {
  const { pipeline, steps } = savepoint.manifest;
  const refusal = (why: string) => unusable(savepoint.storage.location, why);
  if (pipeline !== graph.name) throw refusal(`it belongs to the pipeline "${pipeline}", and this is "${graph.name}".`);
  const stateful = graph.steps.filter(namesState).map((step) => ({ name: step.name, schema: schemaOf(step) }));
  const isKept = (name: string) => stateful.some((step) => step.name === name);
  const kept = dropState.find(isKept);
  if (kept !== undefined) {
    throw refusal(
      `--drop-state ${kept} names a step that the pipeline still has. To start it afresh, rename it and drop the old name.`,
    );
  }
  const orphan = steps.find(({ name, cells }) => cells > 0 && !isKept(name) && !dropState.includes(name));
  if (orphan) {
    throw refusal(
      `it holds the state of step "${orphan.name}", and the pipeline has no stateful step of that name. ` +
        `Put the step back, or pass --drop-state ${orphan.name} to go on without its state.`,
    );
  }
  try {
    return [...new Set(checkHeaders(steps, stateful))];
  } catch (error) {
    throw refusal(messageOf(error));
  }
}
