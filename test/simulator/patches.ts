import type { Patch } from './bundle.js';

const edit = (name: string, find: string, put: string): Patch => ({ file: `functions/protocol/${name}.ts`, find, put });

const CONFLICT = "throw new Waiting('another invocation committed this lane first.');";
const STORE = 'await blobCache.store(blob);';

/** Mistakes that the protocol is designed against. The simulator has to notice each. */
export const BREAKS: Record<string, Patch[]> = {
  'no pulses': [edit('publish', 'frame.to.stage === stage', 'frame.to.stage === stage && frame.body !== null')],
  'no republish': [edit('transaction', 'if (!this.head.outbox) return;', 'return;')],
  'epoch allocated twice': [
    edit('sequencer', 'if (known !== undefined) return known;', ''),
    edit(
      'sequencer',
      'const counter = await table.allocateEpoch(',
      'await table.forgetAllocation(CONTROL_KEY, allocationName(control, laneRef)); const counter = await table.allocateEpoch(',
    ),
  ],
  'unconditional write': [
    edit(
      'transaction',
      'table.write(key, this.head.version,',
      'table.write(key, (await ports.table.read([key]))[0]?.version ?? 0,',
    ),
  ],
  'publish before commit': [
    edit(
      'transaction',
      STORE,
      `${STORE} if (!this.laneRef.usesSequencer) await publish(this.runtime,
         { laneRef: this.laneRef, head: { ...head, unsettled: false }, outbox, allocated: 0, repeat: false });`,
    ),
  ],
  'cache kept after a failure': [
    edit(
      'transaction',
      'return this.#lane;',
      'lanes.put(this.laneRef.key, { lane: this.#lane, born, version, sampled: 0 }, 0); return this.#lane;',
    ),
  ],
  'blob named by version': [edit('transaction', 'ports.clock.nonce()', "'same'")],
  'blob deleted on a failed commit': [
    edit('transaction', CONFLICT, `await ports.blobs.remove([blob.name]); ${CONFLICT}`),
  ],
  'back-pressure checked before republish': [
    edit(
      'split',
      'await transaction.catchUp(seen > 0);',
      "if (transaction.isBackedUp) throw new Waiting('full'); await transaction.catchUp(seen > 0);",
    ),
  ],
  'blob collected while its frame is in flight': [edit('collect', 'after <= done ?', 'true ?')],
  'dead letter made from a projected row': [
    { file: 'engine/outlet.ts', find: 'return new StoredRecord(place);', put: 'return value;' },
  ],
  'stored input not named by a worker': [edit('outbox', 'produced.input ? stored : undefined', 'undefined')],
  'shard with a backlog taken for idle': [edit('tick', '(_, index) => answers[index]', '() => true')],
  'tallies not counted': [edit('outbox', 'this.#series(sink).count += lines;', ';')],
  'a transaction covers two turns': [edit('turns', 'turnOf(epoch) < second', 'true')],
  'upgrade does not wait for the drain': [
    { file: 'operations/upgrade.ts', find: 'if (isDrained(snapshot)) return snapshot;', put: 'return snapshot;' },
  ],
  'totals restored by position': [
    { file: 'state/saved-state.ts', find: 'const moves = migration?.moves;', put: 'const moves = undefined;' },
  ],
  'upgrade keeps a commit that has no epoch': [
    edit('sequencer', 'awaitsEpoch(control, laneRef, head) ? head.shardsBefore : head.shards', 'head.shards'),
  ],
};
