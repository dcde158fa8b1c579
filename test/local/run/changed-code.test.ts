import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { countWindow, Pipeline, session, sliding, tumbling } from 'shardline';
import { run } from 'shardline/local';
import { describe, expect, test } from 'vitest';
import { chain } from '../../pipeline/harness.js';
import { jsonl, parseJsonl, project, until } from '../../support/cli.js';

/** Runs each pipeline over its own records, all with one state directory. Only the last run's input ends. */
async function inTurn(...runs) {
  const cwd = project({ 'in.jsonl': '' });
  const [input, out] = ['in.jsonl', 'out.jsonl'].map((name) => join(cwd, name));
  const options = { inputs: { in: input }, outputs: { out }, stateDir: join(cwd, 'state'), parallelism: 2 };
  const warnings = [];
  let sent = 0;
  for (const [at, [pipeline, records]] of runs.entries()) {
    appendFileSync(input, jsonl(records));
    sent += records.length;
    const follow = at < runs.length - 1;
    const running = run(pipeline, { ...options, follow });
    if (follow) {
      await until(() => running.state !== 'running' || running.counts().in?.in >= sent);
      running.cancel();
    }
    const result = await running.wait();
    warnings.push(...result.warnings);
    if (result.error || !follow) {
      return {
        error: result.error?.message,
        rows: parseJsonl(readFileSync(out, 'utf8')),
        warnings,
        counts: result.counts,
      };
    }
  }
}

const TIMED = { eventTime: 't', lateness: 100 };
const totals = (window, fields) => chain((s) => s.aggregate('totals', { partitionBy: 'k', window, fields }), TIMED);
const sale = (t, cents, fee) => ({ t, k: 'a', cents, fee });
const fieldsOf = ({ k: _k, windowStart: _s, windowEnd: _e, ...fields }) => fields;

describe.each([
  ['tumbling', tumbling(50)],
  ['sliding', sliding(50, 50)],
  ['session', session(10)],
  ['count', countWindow(3)],
])('in an open %s window', (_, window) => {
  // The last sale bridges the sessions of the first two.
  const [first, second, last] = [sale(0, 100, 1), sale(16, 200, 2), sale(8, 400, 4)];
  const before = totals(window, (a) => ({ cents: a.sum('cents'), fee: a.sum('fee') }));

  test('totals follow their names when the fields change places', async () => {
    const after = totals(window, (a) => ({ fee: a.sum('fee'), cents: a.sum('cents') }));
    const { rows, warnings } = await inTurn([before, [first, second]], [after, [last]]);
    expect(JSON.stringify(rows.map(fieldsOf))).toBe('[{"fee":7,"cents":700}]');
    expect(warnings).toEqual([]);
  });

  test('a new field starts empty and a removed one is dropped, each with a note', async () => {
    const after = totals(window, (a) => ({ n: a.count(), from: a.first('t'), cents: a.sum('cents') }));
    const { rows, warnings } = await inTurn([before, [first, second]], [after, [last]]);
    expect(rows.map(fieldsOf)).toEqual([{ n: 1, from: 8, cents: 700 }]);
    expect(warnings.join('\n')).toMatch(/new field "n".*\n.*new field "from".*\n.*no longer has the field "fee"/);
  });

  test('a field that is removed and put back does not get its old total again', async () => {
    const between = totals(window, (a) => ({ cents: a.sum('cents') }));
    const other = { ...sale(0, 1, 1), k: 'b' };
    const { rows } = await inTurn([before, [first, second]], [between, [other]], [before, [last]]);
    expect(fieldsOf(rows.find(({ k }) => k === 'a'))).toEqual({ cents: 700, fee: 4 });
  });

  test('counts survive when the first other field is added', async () => {
    const counting = totals(window, (a) => ({ n: a.count() }));
    const after = totals(window, (a) => ({ cents: a.sum('cents'), n: a.count() }));
    const { rows } = await inTurn([counting, [first, second]], [after, [last]]);
    expect(rows.map(fieldsOf)).toEqual([{ cents: 400, n: 3 }]);
  });
});

test.each([
  ['another kind', (a) => ({ cents: a.max('cents') }), 'field "cents" was sum("cents"), which is now max("cents")'],
  ['another field', (a) => ({ cents: a.sum('fee') }), 'field "cents" was sum("cents"), which is now sum("fee")'],
])('a total of %s under the same name is refused', async (_, fields, message) => {
  const before = totals(tumbling(50), (a) => ({ cents: a.sum('cents') }));
  const { error } = await inTurn([before, [sale(0, 1, 2)]], [totals(tumbling(50), fields), []]);
  expect(error).toContain(message);
});

describe.each(['join', 'lookup'])('a %s that holds records', (kind) => {
  function pairing({ right = 'k', isSwapped = false }) {
    const pipeline = new Pipeline('test');
    const { x, y } = pipeline.source('in', TIMED).route('side', (r) => r.side, ['x', 'y']);
    const options = {
      on: { left: 'k', right },
      combine: (l, r) => [l.t, r?.t],
      ...(kind === 'join' && { within: 50 }),
    };
    (isSwapped ? y[kind]('pair', x, options) : x[kind]('pair', y, options)).sink('out');
    return pipeline;
  }
  const held = [{ t: 1, side: 'y', k: 1, other: 2 }];
  const partner = [{ t: 2, side: 'x', k: 1 }];

  test('goes on under the same code', async () => {
    expect((await inTurn([pairing({}), held], [pairing({}), partner])).rows).toEqual([[2, 1]]);
  });

  test('refuses another right-hand key', async () => {
    const { error } = await inTurn([pairing({}), held], [pairing({ right: 'other' }), partner]);
    expect(error).toContain(`[${kind} by (k)], and is now [${kind} by (k) and (other)]`);
  });

  test('refuses inputs that have changed sides', async () => {
    const { error } = await inTurn([pairing({}), held], [pairing({ isSwapped: true }), partner]);
    expect(error).toContain('"side.x" led to its other input');
  });
});

test('a bridged session is folded again from whole records, whatever the earlier code read', async () => {
  const folding = (add) => totals(session(10), (a) => ({ sum: a.fold({ init: () => 0, add }) }));
  const { rows } = await inTurn(
    [folding((sum, r) => sum + r.cents), [sale(0, 100, 1), sale(16, 200, 2)]],
    [folding((sum, r) => sum + r.cents + r.fee), [sale(8, 400, 4)]],
  );
  expect(rows.map(fieldsOf)).toEqual([{ sum: 707 }]);
});

describe('a ttl', () => {
  const UNDELAYED = { eventTime: 't' };
  const at = (k, ...times) => times.map((t) => ({ t, k }));

  test('that is added also applies to the keys that were stored without it', async () => {
    const once = (ttl) => chain((s) => s.distinct('once', { partitionBy: 'k', ttl }), UNDELAYED);
    const { rows } = await inTurn([once(undefined), at('a', 0)], [once(10), at('a', 100, 105, 110)]);
    expect(rows.map(({ t }) => t)).toEqual([0, 110]);
  });

  test('that is taken away and put back does not count from before', async () => {
    const counting = (ttl) =>
      chain((s) => s.scan('n', { partitionBy: 'k', ttl, init: () => 0, step: (n) => [n + 1, n + 1] }), UNDELAYED);
    const runs = [
      [counting(10), at('a', 0)],
      [counting(undefined), at('a', 100)],
      [counting(10), at('a', 101)],
    ];
    expect((await inTurn(...runs)).rows).toEqual([1, 2, 3]);
  });
});

test('state with a getter is refused by name when it must be stored', async () => {
  const init = () => ({
    sum: 0,
    n: 0,
    get mean() {
      return this.sum / this.n;
    },
  });
  const step = (state, v) => [Object.assign(state, { sum: state.sum + v, n: state.n + 1 }), state.mean];
  const means = chain((s) => s.scan('mean', { init, step }));
  expect((await inTurn([means, [10, 20]], [means, [30, 40]])).error).toContain(
    'step "mean" keeps in its state a getter "mean"',
  );
  expect((await run(means, { inputs: { in: { records: [10, 20, 30, 40] } } }).wait()).outputs.out).toBe(
    '10\n15\n20\n25\n',
  );
});

test('the dead letters of a step that has been removed still count', async () => {
  const strict = chain((s) => s.map('strict', (r) => r.x.y));
  const { counts } = await inTurn([strict, [{}]], [chain((s) => s), [{}]]);
  expect(counts.strict.dead).toBe(1);
});
