import type { Patch } from './bundle.js';

const edit = (file: string, find: string, put: string): Patch[] => [{ file: `${file}.ts`, find, put }];

/** Mistakes that erasures and replays are designed against. The seeds of `requests.ts` have to notice each. */
export const REQUEST_BREAKS: Record<string, Patch[]> = {
  'requests not relayed by workers': edit(
    'engine/dispatch',
    'stage.inputs[0] === this.address.stage ? relayed',
    'this.address.stage === 0 ? relayed',
  ),
  'no snapshot after an erasure': edit('functions/protocol/state-chain', 'lane.hasErased || ', ''),
  'quiet lanes keep their last commit': edit('operations/erase', 'await purge(', 'void ('),
  'hints not purged': edit('operations/purge', 'counts: counts ?? head.counts', 'counts: head.counts'),
  "letters' inputs not redacted": edit('functions/protocol/redact', 'if (inputs.length > 0)', 'if (false)'),
  'request not known as run after a crash': edit(
    'functions/protocol/requests',
    'sequence === request.id))',
    'sequence === request.id) && published === request.id)',
  ),
  'replay noted apart from its request': edit(
    'operations/replay',
    "await this.requester.add({ id, kind: 'replay' }, note);",
    "await this.requester.add({ id, kind: 'replay' }); await changeQueue(this.store.table, (it) => ({ ...it, replayed }));",
  ),
  'replayed record given to any lane': edit(
    'engine/requests',
    "routing === 'hash' ? routedBy(topology, edge) : []",
    '[]',
  ),
};
