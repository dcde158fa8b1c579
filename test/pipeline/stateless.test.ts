import { setTimeout as sleep } from 'node:timers/promises';
import { Pipeline } from 'shardline';
import { run } from 'shardline/local';
import { describe, expect, test } from 'vitest';
import { chain, fail, runBothWays, through } from './harness.js';

describe('map, filter and flatMap', () => {
  test('map gives one record for each, filter some, and flatMap any number, in order', async () => {
    const { out, counts } = await through([1, 2, 3, 4], (s) =>
      s
        .map('less', (n) => n - 1)
        .filter('not-two', (n) => n !== 2)
        .flatMap('repeat', (n) => Array.from({ length: n }, (_, i) => `${n}.${i}`)),
    );
    expect(out).toEqual(['1.0', '3.0', '3.1', '3.2']);
    expect(counts).toMatchObject({ less: { in: 4, out: 4 }, 'not-two': { in: 4, out: 3 }, repeat: { in: 3, out: 4 } });
  });

  test('flatMap takes any iterable', async () => {
    const { out } = await through([1], (s) =>
      s
        .flatMap('set', (n) => new Set([n, n, 2]))
        .flatMap('generator', function* (n) {
          yield n;
          yield -n;
        }),
    );
    expect(out).toEqual([1, -1, 2, -2]);
  });

  test('a function is given the record and nothing else', async () => {
    const { out } = await through(['10', '10', '10'], (s) => s.map('int', Number.parseInt));
    expect(out).toEqual([10, 10, 10]);
  });
});

describe('a false forwards', () => {
  type Row = { k: number };
  const forwards = ['k'] as const;
  const change = (r: Row) => ({ k: r.k === 2 ? 9 : r.k });
  const liars = {
    map: chain<Row, Row>((s) => s.map('liar', change, { forwards })),
    flatMap: chain<Row, Row>((s) => s.flatMap('liar', (r) => [change(r)], { forwards })),
    mapAsync: chain<Row, Row>((s) => s.mapAsync('liar', async (r) => change(r), { forwards })),
    scan: chain<Row, Row>((s) =>
      s.scan('liar', { partitionBy: 'k', init: () => 0, step: (n, r) => [n, change(r)], forwards }),
    ),
    process: chain<Row, Row>((s) =>
      s.process<number, Row>('liar', {
        partitionBy: 'k',
        init: () => 0,
        onRecord: (r, c) => c.emit(change(r)),
        forwards,
      }),
    ),
  };

  test.each(Object.entries(liars))('fails the run in %s, naming the step and the field', async (_, pipeline) => {
    const { state, error, out } = await runBothWays(pipeline, { in: [{ k: 1 }, { k: 2 }, { k: 3 }] });
    expect({ state, out }).toEqual({ state: 'failed', out: [{ k: 1 }] });
    expect(error).toMatch(/"liar".*"k"/s);
  });

  test('fails the run even when on_error is skip', async () => {
    const { state } = await runBothWays(liars.map, { in: [{ k: 2 }] }, { pipeline: { on_error: 'skip' } });
    expect(state).toBe('failed');
  });
});

describe('mapAsync', () => {
  test('calls overlap up to the concurrency, and results keep their order', async () => {
    const calls = { open: 0, most: 0 };
    const slow = async (n: number) => {
      calls.most = Math.max(calls.most, ++calls.open);
      await sleep(10 - n);
      calls.open--;
      return n;
    };
    const pipeline = chain<number, number>((s) => s.mapAsync('slow', slow, { concurrency: 3, stateless: true }));
    const { outputs } = await run(pipeline, {
      inputs: { in: { records: [1, 2, 3, 4, 5, 6, 7] } },
      parallelism: 1,
    }).wait();
    expect(outputs.out).toBe('1\n2\n3\n4\n5\n6\n7\n');
    expect(calls.most).toBe(3);
  });

  test.each([true, false])(
    'a call is made again `retries` times, then is a dead letter (sequential: %s)',
    async (sequential) => {
      const calls: number[] = [];
      const flaky = async (failures: number) => {
        calls.push(failures);
        return calls.filter((call) => call === failures).length > failures ? failures : fail('down');
      };
      const pipeline = chain<number, number>((s) => s.mapAsync('call', flaky, { retries: 2, stateless: true }));
      const result = await run(pipeline, { inputs: { in: { records: [2, 3, 0] } }, sequential }).wait();
      expect(result.outputs.out).toBe('2\n0\n');
      expect(JSON.parse(result.deadLetters)).toMatchObject({ step: 'call', reason: 'down', record: 3 });
      expect(calls.sort()).toEqual([0, 2, 2, 2, 3, 3, 3]);
    },
  );
});

describe('branches', () => {
  test('route sends each record to the branch that its function names', async () => {
    const pipeline = new Pipeline('test');
    const { odd, even } = pipeline
      .source<number>('in')
      .route('parity', (n) => (n % 2 ? 'odd' : 'even'), ['odd', 'even']);
    odd.sink('odd');
    even.sink('even');
    expect((await runBothWays(pipeline, { in: [1, 2, 3, 5] })).outputs).toEqual({ odd: [1, 3, 5], even: [2] });
  });

  test('a record routed to no declared branch is a dead letter', async () => {
    const { out, dead } = await through(['a', 'toString'], (s) => s.route('pick', (name) => name as 'a', ['a']).a);
    expect(out).toEqual(['a']);
    expect(dead).toMatchObject([{ step: 'pick', record: 'toString' }]);
  });

  test('records go depth first, through branches in the order their first steps were declared', async () => {
    const { out } = await through([1, 2], (s) => {
      const first = s.flatMap('first', (n) => [`a${n}`, `b${n}`]);
      const second = s.map('second', (n) => `c${n}`);
      const longer = first.flatMap('longer', (text) => [text, text.toUpperCase()]);
      return second.union('both', longer);
    });
    expect(out).toEqual(['a1', 'A1', 'b1', 'B1', 'c1', 'a2', 'A2', 'b2', 'B2', 'c2']);
  });

  test('a stream united with itself gives each record twice', async () => {
    expect((await through([1, 2], (s) => s.union('twice', s))).out).toEqual([1, 1, 2, 2]);
  });
});

describe.each([{ sequential: true }, { parallelism: 3, batchSize: 2 }])('forEach with %o', (options) => {
  async function calling(fn: (event: string, number: number) => unknown) {
    const pipeline = new Pipeline('orders');
    pipeline.source<string>('in').forEach('call', fn);
    return run(pipeline, { inputs: { in: { records: ['created', 'paid', 'shipped'] } }, ...options }).wait();
  }

  test('is called in order with the record and its number, each call after the last has finished', async () => {
    const calls: unknown[] = [];
    await calling(async (event, number) => {
      await sleep(6 - 3 * number);
      calls.push([number, event]);
    });
    expect(calls).toEqual([
      [0, 'created'],
      [1, 'paid'],
      [2, 'shipped'],
    ]);
  });

  test('an order is never shipped before it is paid, though the call for paid fails once', async () => {
    const outages = new Set(['paid']);
    const effects: unknown[] = [];
    const { deadLetters } = await calling(async (event, number) => {
      if (outages.delete(event)) fail('timeout');
      effects.push([number, event]);
    });
    expect(effects).toEqual([
      [0, 'created'],
      [1, 'paid'],
      [2, 'shipped'],
    ]);
    expect(deadLetters).toBe('');
  });
});
