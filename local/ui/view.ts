import { counted } from '../../base/words.js';
import { laneName, whyClockHeld } from '../../functions/protocol/hold-up.js';
import type { LaneStatus, ShardStatus, Status } from '../../operations/status.js';
import { isOutput } from '../../pipeline/step.js';
import { streamSources } from '../../planner/plan.js';
import { printable } from '../../planner/views/labels.js';
import { pictureOf } from './picture.js';
import type { Recent } from './recent.js';

/** Some lane is always the last to finish an epoch. Only a wait this long is worth a warning. */
const STALL_MS = 3000;
const MAX_HOT_KEYS = 5;
const LEAST_HOT_SHARE = 0.05;

type Tone = 'good' | 'warn' | 'bad';

interface LaneRow {
  id: string;
  stage: string;
  label: string;
  records: number;
  lag: string;
  epochDone: string;
  details: string;
  /** Set on the lane that the merge is waiting for. */
  awaited?: Tone;
}

/** Makes what the page shows from one status after another. */
export class Viewer {
  #awaited = { epoch: 0, sinceMs: 0 };

  constructor(private readonly recent: Recent) {}

  view(status: Status, atMs = Date.now()) {
    const { plan, stages, counts, holdUp } = status;
    if (holdUp && holdUp.epoch !== this.#awaited.epoch) this.#awaited = { epoch: holdUp.epoch, sinceMs: atMs };
    const verdict = verdictOf(status, atMs - this.#awaited.sinceMs >= STALL_MS);
    const shards = plan.collapsed ? [] : status.shards.map((shard) => shardRow(shard, status, verdict.tone));
    const lanes = [...shards, ...status.lanes.map((lane) => laneRow(lane, status, verdict.tone))];
    const total = (steps: { name: string }[], figure: 'in' | 'dead') =>
      steps.reduce((sum, { name }) => sum + counts[name][figure], 0);
    const ends = plan.steps.filter(isOutput);
    return {
      atMs,
      name: plan.pipeline,
      plan: `plan ${plan.id.slice(0, 8)} · ordering: ${plan.ordering}`,
      verdict,
      totals: {
        in: total(plan.sources, 'in'),
        out: total(ends, 'in'),
        dead: total(plan.steps, 'dead'),
        epochsInFlight: status.epoch - status.doneEpoch,
      },
      picture: pictureOf(plan, stages, (stage) => lanes.filter((lane) => lane.stage === stage).length),
      lanes,
      hotKeys: hotKeysOf(status.lanes),
      sources: streamSources(plan).map(({ name }) => name),
      output: this.recent.output,
      deadLetters: this.recent.deadLetters,
    };
  }
}

function verdictOf(status: Status, stalled: boolean): { tone: Tone; text: string } {
  const { failure, upgradingTo, holdUp, epoch, stages, plan } = status;
  if (failure) return { tone: 'bad', text: printable(failure.message) };
  if (upgradingTo !== null) return { tone: 'warn', text: `Upgrading to plan ${upgradingTo}. New records wait.` };
  const problem = status.objects.find((it) => it.problem)?.problem;
  if (problem) return { tone: 'warn', text: printable(problem) };
  if (!holdUp && status.heldClocks.length > 0)
    return { tone: 'warn', text: printable(whyClockHeld(status.heldClocks[0])) };
  if (!holdUp) return { tone: 'good', text: epoch === 0 ? 'Waiting for records.' : `Done up to epoch ${epoch}.` };
  if (stalled) return { tone: 'warn', text: `The output is held up: ${holdUp.reason}` };
  const stage = stages.findIndex(({ name }) => name === holdUp.stage);
  if (stages[stage].outputs.length === 0) return { tone: 'good', text: `Finishing epoch ${holdUp.epoch}.` };
  const who = laneName(status, { stage, lane: Number(holdUp.lane) });
  return {
    tone: 'good',
    text: `The ${plan.ordering === 'total' ? 'merge' : 'output'} waits for ${who} to finish epoch ${holdUp.epoch}.`,
  };
}

function shardRow({ source, shard, records, epoch, lagMs }: ShardStatus, status: Status, tone: Tone): LaneRow {
  const { plan, stages, holdUp } = status;
  const number = shard.replace(/^shardId-0*(?=\d)/, '');
  const isAwaited = holdUp?.stage === stages[0].name && holdUp.epoch === epoch;
  return {
    id: `${source}/${shard}`,
    stage: stages[0].name,
    label: plan.sources.length > 1 ? `${source} ${number}` : number,
    records,
    lag: `${(lagMs / 1000).toFixed(1)}s`,
    epochDone: String(epoch),
    details: `${source}, ${shard}\n${counted(records, 'record')}\nLag is how long its last record waited in the stream.`,
    awaited: isAwaited ? tone : undefined,
  };
}

function laneRow(lane: LaneStatus, { holdUp }: Status, tone: Tone): LaneRow {
  const details = [
    counted(lane.records, 'record'),
    `${counted(lane.lagEpochs, 'epoch')} behind`,
    `${counted(lane.stateBytes, 'byte')} of state`,
    lane.clockMs === null ? [] : `event time ${new Date(lane.clockMs).toJSON()}`,
    lane.waitingFor.map((sender) => `waits for ${sender}`),
  ];
  return {
    id: `${lane.stage}#${lane.lane}`,
    stage: lane.stage,
    label: String(lane.lane),
    records: lane.records,
    lag: String(lane.lagEpochs),
    epochDone: String(lane.epoch),
    details: details.flat().join('\n'),
    awaited: holdUp?.stage === lane.stage && holdUp.lane === lane.lane ? tone : undefined,
  };
}

/** A lane knows a key's share of its own records. The page shows its share of the whole stage's. */
function hotKeysOf(lanes: LaneStatus[]) {
  const recordsIn = (stage: string) => lanes.reduce((sum, it) => sum + (it.stage === stage ? it.records : 0), 0);
  return lanes
    .flatMap(({ stage, lane, records, hotKeys }) =>
      hotKeys.map(({ step, key, share }) => ({
        step,
        key: printable(key),
        lane,
        share: (share * records) / (recordsIn(stage) || 1),
      })),
    )
    .filter(({ share }) => share >= LEAST_HOT_SHARE)
    .sort((a, b) => b.share - a.share)
    .slice(0, MAX_HOT_KEYS);
}
