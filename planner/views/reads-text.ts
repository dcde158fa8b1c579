import { isPath } from '../../base/keys.js';
import type { Graph } from '../../pipeline/graph.js';
import type { Step } from '../../pipeline/step.js';
import { scannedTimeField } from '../../pipeline/steps/source.js';
import type { Plan } from '../plan.js';
import { projectionOf } from '../projection.js';

/** What is read of a source's records, and then a sentence for each step that needs more. */
export function readsText(plan: Plan, graph: Graph, source: Step<'source'>): { reads: string; whole: string[] } {
  // Hidden state is the last reason that is tried, so it is given only when nothing else explains the plan.
  const isProjected = plan.sources.some(({ name, projection }) => name === source.name && projection);
  const found = projectionOf(graph, plan, source, isProjected);
  if ('whyNot' in found) return { reads: `whole records: ${found.whyNot}.`, whole: [] };

  const { parse, schema, eventTime } = source;
  const maker = schema ? 'schema' : parse && 'parse';
  // A projection leaves out a time that is taken before the record is cut down, but it is read all the same.
  const isTimeOfMade = maker && typeof eventTime === 'string' && !isPath(eventTime);
  const time = [(isTimeOfMade ? eventTime : scannedTimeField(source)) ?? []].flat();
  const paths = [...time.map((field) => [field]), ...found.paths.filter(([field]) => !time.includes(field))];
  const shown = paths.filter((path) => !paths.some((other) => isSpellingOf(path, other)));
  const none = found.whole.length > 0 ? 'no fields until a step needs the whole record' : 'no fields';
  const fields = paths.length > 0 ? `only ${shown.map(pathText).join(', ')}` : none;
  return {
    reads: maker ? `${fields} of what \`${maker}\` gives` : fields,
    whole: found.whole.map(({ step, why, isDeferred }) =>
      isDeferred
        ? `"${step.name}" keeps each record's JSON, and decodes the rest only when it must.`
        : `"${step.name}" needs the whole record, because ${why}.`,
    ),
  };
}

/** A field named by a path is also looked for under that very name. That is not worth showing beside the path. */
function isSpellingOf(path: string[], other: string[]): boolean {
  const names = path.flatMap((name) => name.split('.'));
  return names.length > path.length && other.every((name, at) => name === names[at]);
}

const pathText = (path: string[]) =>
  path.map((name) => (/^[\p{L}\d_$]+$/u.test(name) ? name : JSON.stringify(name))).join('.');
