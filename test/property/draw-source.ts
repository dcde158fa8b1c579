import type { Random } from '../../examples/random.js';
import { ms, risky } from './draw-parts.js';

export function drawSource(random: Random, isTimed: boolean): string {
  const reading = random.pick([
    ...['', '', ''],
    "format: 'text', parse: (line) => (line.length % 9 === 0 ? undefined : JSON.parse(line)), ",
    `parse: (r) => ${risky(random, '({ ...r, x: exotic(digest(r)) })')}, `,
    `unpack: (r) => ${risky(random, '[r, { ...r, t: r?.t + 3, v: digest(r) }, { ...r, t: r?.t - 2 }].slice(digest(r) % 4)')}, `,
    "schema: { '~standard': { version: 1, vendor: 'test', validate: (r) => (digest(r) % 12 ? { value: r } : { issues: [{ message: 'no' }] }) } }, ",
  ]);
  const time = `eventTime: ${random.pick(["'t'", "'t'", '(r) => r?.t', "'t', timePrecision: 'us'"])}, lateness: ${ms(random, 0, 0, 2, 7, 25)}`;
  return `{ ${reading}${isTimed ? time : ''} }`;
}
