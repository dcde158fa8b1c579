import { messageOf, UsageError } from '../../base/errors.js';
import type { Graph } from '../../pipeline/graph.js';
import { namesState, schemaOf } from '../../pipeline/step.js';
import { checkSchemas, stepsWithState } from '../../state/saved-state.js';
import type { Checkpoint } from './store.js';

/** Refuses a checkpoint that this run could only continue by losing something. Returns the notes on its state. */
export function checkResumable(
  folder: string,
  { checkpoint, state }: { checkpoint: Checkpoint; state: readonly Uint8Array[] },
  graph: Graph,
  paths: Record<string, string>,
): string[] {
  const refuse = (why: string) => {
    throw new UsageError(`Cannot resume from ${folder}: ${why}, or use another state directory.`);
  };
  if (checkpoint.pipeline !== graph.name) refuse(`it belongs to the pipeline "${checkpoint.pipeline}". Run that one`);
  for (const [name, { bytes }] of Object.entries(checkpoint.outputs)) {
    const what = name === '' ? 'the dead letters' : `sink "${name}"`;
    if (bytes > 0 && (paths[name] ?? '-') === '-')
      refuse(`it has written part of ${what} to a file. Name that file again`);
  }
  const stateful = graph.steps.filter(namesState).map((step) => step.name);
  const orphan = state.flatMap(stepsWithState).find((name) => !stateful.includes(name));
  if (orphan) refuse(`it holds the state of step "${orphan}", which the pipeline no longer has. Put the step back`);
  const schemas = graph.steps.map((step) => ({ name: step.name, schema: schemaOf(step) }));
  try {
    return [...new Set(state.flatMap((bytes) => checkSchemas(bytes, schemas)))];
  } catch (error) {
    return refuse(messageOf(error).replace(/\.$/, ''));
  }
}
