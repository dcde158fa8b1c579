import { figure } from '../../base/words.js';
import { type ReplayOutcome, replay as replayLetters } from '../../operations/replay.js';
import type { Graph } from '../../pipeline/graph.js';
import type { Step } from '../../pipeline/step.js';
import { LATE } from '../../pipeline/steps/kind.js';
import { counted } from '../report/terminal.js';
import type { From, TargetFlags } from './options.js';
import { warnOfGap } from './tail.js';
import { loadGraph, tell, withDeployment } from './target.js';

export interface ReplayFlags extends TargetFlags {
  config?: string;
  from?: From;
  allowRepeats?: boolean;
  dryRun?: boolean;
  timeout?: number;
}

export async function replay(file: string, flags: ReplayFlags): Promise<void> {
  const { from, allowRepeats = false, dryRun = false, timeout } = flags;
  const graph = await loadGraph(file, flags.config);
  await withDeployment(graph, flags, async (found) => {
    let [sent, undone] = [0, 0];
    /** By reason; there are a few for each step. */
    const left = new Map<string, { count: number; first: string }>();
    const outcome = await replayLetters(found, graph, {
      from,
      allowRepeats,
      dryRun,
      timeoutMs: timeout && 1000 * timeout,
      onGap: warnOfGap,
      onLetter({ seq, lane }, whyNot) {
        if (whyNot === undefined) sent++;
        else {
          const { count = 0, first = lane === undefined ? `${seq}` : `${lane}=${seq}` } = left.get(whyNot) ?? {};
          left.set(whyNot, { count: count + 1, first });
        }
      },
      onUndone: () => undone++,
      onQueued() {
        if (undone > 0) tell(`Passed over ${counted(undone, 'dead letter')} whose input a rewind has read again.`);
        if (sent === 0 && left.size === 0) return tell('No dead letter is waiting to be replayed.');
        tell(`${dryRun ? 'Would replay' : 'Replayed'} ${counted(sent, 'dead letter')}.`);
        for (const [why, { count, first }] of left) tell(`Left out ${count}, starting with number ${first}: ${why}.`);
        if (left.size > 0) process.exitCode = 3;
      },
    });
    if (sent > 0 && !dryRun) tellOutcome(graph, sent, outcome);
  });
}

function tellOutcome(graph: Graph, sent: number, { stopped, entered }: ReplayOutcome): void {
  const fates = Object.entries(stopped)
    .flatMap(([name, { dead, late, skipped, dropped }]) => {
      const step = graph.step(name);
      // Late records that leave by `.late` go on, and are not among the dead.
      const lateLetters = step && graph.edgesFrom(step, LATE).length > 0 ? 0 : Math.min(late, dead);
      return [
        {
          count: dead - lateLetters,
          fate: `failed at step "${name}", and went to the dead letters again`,
          isLoss: true,
        },
        { count: lateLetters, fate: `came too late for step "${name}", and went to the dead letters`, isLoss: true },
        { count: skipped, fate: `skipped by step "${name}"`, isLoss: true },
        { count: dropped, fate: `filtered out by step "${name}"`, isLoss: false },
      ];
    })
    .filter(({ count }) => count > 0);
  const lost = fates.reduce((sum, { count }) => sum + count, 0);
  // Where one record becomes several, more than one of those can be stopped.
  const fansOut = (step: Step) =>
    step.traits.selectivity === 'any' ||
    graph.edgesFrom(step).some(({ port }) => graph.edgesFrom(step, port).length > 1);
  const stoppers = graph.steps.filter(({ name }) => Object.hasOwn(stopped, name));
  const mayBeMore = graph.steps
    .filter(({ name }) => entered.includes(name))
    .flatMap((step) => [...graph.downstream(step)])
    .some((step) => fansOut(step) && stoppers.some((it) => it !== step && graph.downstream(step).has(it)));
  tell(`${mayBeMore ? 'At least ' : ''}${figure(Math.max(0, sent - lost))} of ${figure(sent)} got through.`);
  for (const { count, fate } of fates) tell(`${figure(count)} ${fate}.`);
  if (fates.some(({ isLoss }) => isLoss)) process.exitCode = 3;
}
