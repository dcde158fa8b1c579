import { messageOf } from '../../pipeline/errors.js';
import { callForEach } from '../../pipeline/operators/calls.js';
import type { Rules } from '../../pipeline/rules.js';
import type { Step } from '../../pipeline/step.js';
import { comparePositions, mergeByPosition, type Position, type Row } from './position.js';
import { CRASH, type Station } from './station.js';
import type { Work } from './work.js';

interface Call extends Position {
  station: Station;
  row: Row;
}

/** The next number of a `forEach` step. */
type Draw = (step: string) => number;

const isCut = (call: Call, { failure }: Work) => failure !== undefined && comparePositions(call, failure) >= 0;

/** An epoch's calls of all `forEach` steps, in the sequential run's order. They run last, so a failure can cut them. */
export function takeCalls(stations: readonly Station[], work: Work): Call[] {
  return mergeByPosition(
    stations.map((station) =>
      work.take(station.inputs).map((row) => ({ index: row.index, path: row.path, station, row })),
    ),
  );
}

export async function callNow(calls: readonly Call[], work: Work, rules: Rules, draw: Draw): Promise<void> {
  for (const call of calls) {
    if (isCut(call, work)) return;
    const { station, row } = call;
    const step = station.step as Step<'forEach'>;
    const number = draw(step.name);
    station.outlet.counts.in++;
    const outcome = (await station.admits(row))
      ? await callForEach(step, row.value, number, rules, station.probe)
      : { thrown: CRASH };
    if ('thrown' in outcome) station.reject(row, outcome.thrown);
    else station.outlet.counts.out++;
  }
}

/** For `at_most_once`: numbers the calls now and makes them later, when it is too late for a dead letter. */
export function callLater(calls: readonly Call[], work: Work, rules: Rules, draw: Draw): () => Promise<void> {
  const numbered = calls
    .filter((call) => !isCut(call, work))
    .map((call) => ({ ...call, number: draw(call.station.step.name) }));
  return async () => {
    for (const { station, row, number } of numbered) {
      const { counts } = station.outlet;
      const outcome = await callForEach(station.step as Step<'forEach'>, row.value, number, rules, station.probe);
      counts.in++;
      counts['thrown' in outcome ? 'skipped' : 'out']++;
      if ('thrown' in outcome)
        counts.hint ??= `threw under at_most_once, so the record was given up: ${messageOf(outcome.thrown)}`;
    }
  };
}
