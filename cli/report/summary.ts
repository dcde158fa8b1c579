import { toJson } from '../../formats/json/stringify.js';
import type { Tally } from '../../local/run/tally.js';
import type { Graph } from '../../pipeline/graph.js';
import { isOutput } from '../../pipeline/step.js';
import { notesOf } from '../../planner/views/notes.js';
import { counted, figure, paint, printable, say, table, warn } from './terminal.js';

export interface Summary {
  graph: Graph;
  tally: Tally;
  /** Ends the first line, like "on 2 threads". */
  how: string;
  deadLettersPath: string;
  /** It was stopped before the input ended. */
  isStopped?: boolean;
}

const total = (tally: Tally, steps: readonly { name: string }[], figure: 'in' | 'out') =>
  steps.reduce((sum, step) => sum + tally.counts[step.name][figure], 0);

export const recordsRead = (graph: Graph, tally: Tally): number => total(tally, graph.sources, 'in');

function stepTable({ graph, tally }: Summary): string[] {
  const rows = graph.steps.map(({ name }) => {
    const counts = tally.counts[name];
    const skew = tally.skewOf(name);
    const figures = [counts.in, counts.out, counts.late, counts.dead].map(figure);
    return [printable(name), ...figures, skew === undefined ? '-' : `${skew.toFixed(2)}x`];
  });
  const [head, ...body] = table([['step', 'in', 'out', 'late', 'dead', 'skew'], ...rows]);
  return [paint('bold', head), ...body];
}

/** The close of a run, on stderr: a table of the steps on a terminal, and anywhere one line and what needs attention. */
export function printSummary(summary: Summary): void {
  const { graph, tally, how, deadLettersPath, isStopped } = summary;
  if (process.stderr.isTTY) for (const line of stepTable(summary)) say(line);
  const ends = graph.steps.filter(isOutput);
  const flow = `${counted(recordsRead(graph, tally), 'record')} in, ${figure(total(tally, ends, 'out'))} out`;
  say(
    `${printable(graph.name)}: ${isStopped ? 'stopped after ' : ''}${flow}, in ${process.uptime().toFixed(1)} s ${how}.`,
  );

  for (const note of notesOf(tally.counts)) warn(note);
  for (const { step, key, share } of tally.hotKeys()) {
    warn(
      `step "${step}" has a hot key: ${toJson(key).slice(0, 200)} is about ${Math.round(share * 100)}% of its records, and a key runs in one lane.`,
    );
  }
  if (tally.deadLetters > 0) {
    const steps = Object.entries(tally.counts).filter(([, counts]) => counts.dead > 0);
    const where = steps.map(([name, counts]) => `${figure(counts.dead)} at "${name}"`).join(', ');
    say(paint('yellow', printable(`${counted(tally.deadLetters, 'dead letter')} (${where}) in ${deadLettersPath}`)));
  }
}
