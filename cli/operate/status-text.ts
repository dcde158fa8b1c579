import { HELD } from '../../functions/protocol/control.js';
import { whyClockHeld } from '../../functions/protocol/hold-up.js';
import type { InputShard, Report } from '../../operations/report.js';
import type { LaneStatus, ObjectStatus } from '../../operations/status.js';
import { counted, figure, table } from '../report/terminal.js';

/** Lambda polls once a second, so a shorter wait says nothing. */
const NOTABLE_WAIT_MS = 10_000;
/** The busiest lane's records over the mean. */
const NOTABLE_SKEW = 1.5;

function span(ms: number): string {
  if (ms < 120_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 1 : 0)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

function size(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** The report for people: what is going on, in words, and then the figures. */
export function statusText(report: Report): string[] {
  const { name, state, planId, epoch, doneEpoch, counts, nextOutput } = report;
  const dead = Object.values(counts).reduce((sum, step) => sum + step.dead, 0);
  const outputs = Object.entries(nextOutput).map(([sink, count]) => `${counted(count, 'record')} to "${sink}"`);
  return [
    `${name}: ${state}, plan ${planId}, epoch ${doneEpoch} of ${epoch} done`,
    ...[
      stateNote(report),
      report.problems,
      flowNotes(report),
      report.objects.flatMap((object) => objectNote(object, report.atMs)),
      skewNotes(report),
      report.notes.map((note) => `Note: ${note}`),
    ].flat(),
    '',
    ...table([['source', 'shard', 'records', 'oldest unread'], ...report.shards.map(shardRow)], 2),
    '',
    ...table([
      ['stage', 'lane', 'records', 'epoch done', 'lag', 'held', 'state', 'event time', 'last commit'],
      ...report.lanes.map((lane) => laneRow(lane, report.atMs)),
    ]),
    '',
    `${[...outputs, counted(dead, 'dead letter')].join(', ')}.`,
  ];
}

function shardRow({ source, shard, records, waitingMs }: InputShard): string[] {
  return [source, shard, figure(records), waitingMs === null ? 'unknown' : waitingMs === 0 ? '-' : span(waitingMs)];
}

function laneRow(lane: LaneStatus, atMs: number): string[] {
  return [
    lane.stage,
    ...[lane.lane, lane.records, lane.epoch, lane.lagEpochs, lane.heldFrames].map(figure),
    size(lane.stateBytes),
    (lane.clockMs !== null && new Date(lane.clockMs).toJSON()) || '-',
    lane.committedAtMs === 0 ? 'never' : `${span(Math.max(0, atMs - lane.committedAtMs))} ago`,
  ];
}

function stateNote({ state, upgradingTo, planId, deployedPlanId }: Report): string[] {
  switch (state) {
    case 'paused':
      return ['The input is not being read. Start it again with: shardline resume'];
    case 'upgrading':
      return [
        `An upgrade to plan ${upgradingTo} has stopped the input. If it was interrupted, run it again or --cancel it.`,
      ];
    case 'restoring':
      return ['A restore or a rewind has stopped the input. If it was interrupted, run it again.'];
    case 'catching-up':
      return ['After a restore or a rewind, input is being read again, or erasures wait to be applied again.'];
    case 'awaiting-deploy':
      if (deployedPlanId === planId) return [`Records wait: ${HELD}`];
      return [`The functions have plan ${deployedPlanId}, so records wait. Deploy the plan that the state belongs to.`];
    default:
      return [];
  }
}

function flowNotes({
  state,
  holdUp,
  epoch,
  doneEpoch,
  maxInFlight,
  shards,
  awaitedTables,
  heldClocks,
}: Report): string[] {
  const notes = holdUp ? [`The output waits for epoch ${holdUp.epoch}: ${holdUp.reason}`] : [];
  const longestMs = Math.max(0, ...shards.map(({ waitingMs }) => waitingMs ?? 0));
  if (epoch - doneEpoch >= maxInFlight) {
    notes.push(`${epoch - doneEpoch} epochs are in flight, which is the limit, so the split takes no more input.`);
  } else if (state === 'running' && awaitedTables.length > 0) {
    notes.push(...awaitedTables.map((name) => `Streams wait until table "${name}" has caught up.`));
  } else if (state === 'running' && longestMs >= NOTABLE_WAIT_MS) {
    notes.push(`Input has waited ${span(longestMs)} to be read: the split function is behind, throttled or failing.`);
  }
  notes.push(...heldClocks.map(whyClockHeld));
  if (notes.length > 0) return notes;
  return [longestMs > 0 ? 'Nothing is in flight, and input is waiting.' : 'Everything that was read is done.'];
}

/** One that has a problem is listed with the problems. */
function objectNote({ table, url, readAtMs, isLoading, problem }: ObjectStatus, atMs: number): string[] {
  if (problem) return [];
  if (readAtMs === null) return [`Table "${table}" has yet to be read from ${url}. The next tick does that.`];
  if (isLoading) return [`Table "${table}" is being read from ${url}.`];
  return [`Table "${table}" was read from ${url} ${span(Math.max(0, atMs - readAtMs))} ago.`];
}

function skewNotes({ skew, lanes }: Report): string[] {
  return skew.map(({ stage, lane, ratio }) => {
    const note = `Skew in "${stage}": lane ${lane} has ${ratio.toFixed(2)} times the mean number of records.`;
    const [hot] = lanes.find((it) => it.stage === stage && it.lane === lane)?.hotKeys ?? [];
    if (!hot || ratio < NOTABLE_SKEW) return note;
    return `${note} The key ${hot.key} is about ${Math.round(hot.share * 100)}% of them, and a key runs in one lane.`;
  });
}
