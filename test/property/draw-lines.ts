import type { Random } from '../../examples/random.js';

/** As JSON text; undefined leaves the field out. */
const ODD_KEYS = [
  ...['"1"', '0', '-0', '1.5', 'true', 'null', '""', '"null"', '"é😀"', '"__proto__"', '"a\\u0000b"', '"a,b"'],
  ...['9007199254740993', `"${'k'.repeat(300)}"`, '{"x":1}', '{"y":1,"x":"é"}', '[1]', undefined],
];
const BAD_LINES = ['{oops', '"text"', 'null', '7', '[]', '', '  ', '{"t":"soon","a":1,"v":1}', '{"a":1,"v":2}'];

/** Records `{ t, a, b, v }`: a time that mostly rises, two keys and a number. */
export function drawLines(random: Random, startMs: number): string[] {
  const [keys, oddShare, badShare] = [random.pick([1, 3, 3, 8]), random.pick([0, 0.1, 0.5]), random.pick([0, 0, 0.06])];
  const [strideMs, disorderMs] = [random.pick([1, 4, 4, 12]), random.pick([0, 3, 10, 40])];
  const key = () => (random.chance(oddShare) ? random.pick(ODD_KEYS) : String(random.int(1, keys)));
  let now = startMs;
  return Array.from({ length: random.chance(0.05) ? random.int(0, 2) : random.int(15, 70) }, () => {
    if (random.chance(badShare)) return random.pick(BAD_LINES);
    now += random.chance(0.03) ? 100 : random.int(0, strideMs);
    const time = now - (random.chance(0.3) ? random.int(0, disorderMs) : 0);
    const t = random.chance(0.05) ? `"${new Date(time).toISOString()}"` : time;
    const fields = Object.entries({ t, a: key(), b: key(), v: random.int(0, 999) });
    if (random.chance(0.1)) fields.reverse();
    return `{${fields.flatMap(([name, text]) => (text === undefined ? [] : `"${name}":${text}`))}}`;
  });
}
