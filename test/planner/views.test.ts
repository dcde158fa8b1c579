import { describe, expect, test } from 'vitest';
import { layOut } from '../../dist/planner/views/layout.js';
import { planMermaid } from '../../dist/planner/views/mermaid.js';
import { planSvg } from '../../dist/planner/views/svg.js';
import { planText } from '../../dist/planner/views/text.js';
import { type Build, graphFrom, keyed, planned } from './planned.js';

const named =
  (name: string): Build =>
  (s) =>
    s
      .scan(name, keyed(['a']))
      .scan('second', keyed(['b']))
      .sink('out');
const views = (build: Build) => {
  const [plan, graph] = [planned(build, '', { parallelism: 3 }), graphFrom(build)];
  return { text: planText(plan, graph), mermaid: planMermaid(plan, graph), svg: planSvg(plan, graph) };
};

describe.each(['text', 'mermaid', 'svg'] as const)('the %s view', (format) => {
  test('shows steps, lanes, shuffles and the merge', () => {
    const view = views(named('first'))[format];
    for (const words of ['first', 'scan, keyed state', 'worker, 3 lanes', 'shuffle', 'by b', 'merge, 1 lane']) {
      expect(view).toContain(words);
    }
  });

  test("does not pass on a name's control characters", () => {
    const view = views(named('a\u001b[2J\nb'))[format];
    expect(view).not.toContain('\u001b');
    expect(view).not.toContain('\nb');
  });
});

test('markup in a name stays text in SVG', () => {
  const { svg } = views(named('</text><b>R&D'));
  expect(svg).toContain('>&#60;/text&#62;&#60;b&#62;R&#38;D</text>');
  expect(svg).not.toContain('<b>');
});

test('markup in a name stays text in Mermaid', () => {
  expect(views(named('a") --> `<b>` #1;')).mermaid).toContain(
    'step1("a#34;#41; --#62; #96;#60;b#62;#96; #35;1#59;<br/>scan, keyed state")',
  );
});

test('the layout keeps boxes apart and in order, whatever their ids', () => {
  const ids = ['__proto__', 'constructor', '', '0'];
  const links = [
    [0, 1],
    [0, 2],
    [1, 3],
    [2, 3],
  ].map(([from, to]) => ({ from: ids[from], to: ids[to] }));
  const { boxes, width } = layOut(
    ids.map((id) => ({ id, width: 100, height: 40 })),
    links,
  );
  const [first, upper, lower, last] = [...boxes.values()];
  expect(upper.x).toBeGreaterThan(first.x + 100);
  expect(Math.abs(upper.y - lower.y)).toBeGreaterThan(40);
  expect(last.x).toBeGreaterThan(lower.x + 100);
  expect(last.x + 100).toBeLessThanOrEqual(width);
});

describe('the text view says what is read of a source', () => {
  const fn = (source: string) => new Function(`return ${source}`)();
  const from =
    (options: object, source: string): Build =>
    (s, pipeline) => {
      s.sink('first');
      pipeline.source('raw', options).map('m', fn(source)).sink('out');
    };
  let calls = 0;

  test.each<[string, Build]>([
    ['only ts, user.id, "a.b" steps', (s) => s.map('m', fn('(e) => e.user.id + e["a.b"]')).sink('out')],
    ['only ts, a - "k" needs the whole record, because its function passes the record on.', named('k')],
    [
      'only ts, b - "out" needs the whole record, because it is a sink.',
      (s) => s.filter('f', (row) => row.b > 0).sink('out'),
    ],
    ['whole records: "out" needs all of every record, because it is a sink.', (s) => s.sink('out')],
    ['no fields steps', from({}, '() => 1')],
    ['no fields until a step needs the whole record - "m" needs', from({}, '(e) => ({ ...e })')],
    ['only at, a of what `parse` gives', from({ parse: fn('(x) => x'), eventTime: 'at' }, '(e) => e.a')],
    ['only a of what `parse` gives', from({ parse: fn('(x) => x') }, '(e) => e.a')],
    [
      'whole records: "m" needs all that `parse` gives, because its function spreads the record.',
      from({ parse: fn('(x) => x') }, '(e) => ({ ...e })'),
    ],
    ['whole records: it may keep hidden state', from({ parse: () => ({ a: calls++ }) }, '(e) => e.a')],
    [
      'whole records: its `eventTime` passes the record to another function.',
      from({ eventTime: fn('(e) => Number(e)') }, '(e) => e.a'),
    ],
  ])('reads %s', (words, build) => {
    expect(planText(planned(build), graphFrom(build)).replace(/\s+/g, ' ')).toContain(`reads ${words}`);
  });
});
