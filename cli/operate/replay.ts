import { replay as replayLetters } from '../../operations/replay.js';
import { counted } from '../report/terminal.js';
import type { From, TargetFlags } from './options.js';
import { warnOfGap } from './tail.js';
import { loadGraph, tell, withDeployment } from './target.js';

export interface ReplayFlags extends TargetFlags {
  config?: string;
  from?: From;
  allowRepeats?: boolean;
  dryRun?: boolean;
}

export async function replay(file: string, flags: ReplayFlags): Promise<void> {
  const { from, allowRepeats = false, dryRun = false } = flags;
  const graph = await loadGraph(file, flags.config);
  await withDeployment(graph, flags, async (found) => {
    let sent = 0;
    /** By reason; there are a few for each step. */
    const left = new Map<string, { count: number; first: string }>();
    await replayLetters(found, graph, {
      from,
      allowRepeats,
      dryRun,
      onGap: warnOfGap,
      onLetter({ seq, lane }, whyNot) {
        if (whyNot === undefined) sent++;
        else {
          const { count = 0, first = lane === undefined ? `${seq}` : `${lane}=${seq}` } = left.get(whyNot) ?? {};
          left.set(whyNot, { count: count + 1, first });
        }
      },
    });
    if (sent === 0 && left.size === 0) return tell('No dead letter is waiting to be replayed.');
    tell(`${dryRun ? 'Would replay' : 'Replayed'} ${counted(sent, 'dead letter')}.`);
    for (const [whyNot, { count, first }] of left) tell(`Left out ${count}, starting with number ${first}: ${whyNot}.`);
    if (left.size > 0) process.exitCode = 3;
  });
}
