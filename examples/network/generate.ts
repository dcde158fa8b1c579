// npx tsx examples/network/generate.ts [COUNT] [SEED] > firewall.log
import { printIfMain } from '../print.js';
import { Random } from '../random.js';

const RELAYS = ['10.0.9.1', '10.0.9.2'];

/** About twenty events a second, up to three seconds out of order. An event at a relay is two flows. */
export function* events(count = 20_000, seed = 1) {
  const random = new Random(seed);
  const host = () => `10.0.0.${random.int(1, 60)}`;
  for (let n = 0; n < count; n++) {
    const time = Date.UTC(2026, 0, 1) + (Math.floor(n / 20) + random.int(0, 3)) * 1000;
    if (random.chance(0.02)) {
      const [relay, bytes] = [random.pick(RELAYS), random.int(20_000, 200_000)];
      yield { time, action: 'ACCEPT', src: host(), dst: relay, bytes };
      yield { time, action: 'ACCEPT', src: relay, dst: host(), bytes: bytes + random.int(0, 500) };
    } else {
      yield {
        time,
        action: random.chance(0.1) ? 'DROP' : 'ACCEPT',
        src: host(),
        dst: host(),
        bytes: random.int(60, 9000),
      };
    }
  }
}

export function* lines(count?: number, seed?: number) {
  for (const { time, action, src, dst, bytes } of events(count, seed)) {
    const at = new Date(time).toISOString().slice(0, 19).replace('T', ' ');
    yield `${at} fw1 ${action} src=${src} dst=${dst} bytes=${bytes}`;
  }
}

printIfMain(import.meta.url, (...args) => lines(...args.map(Number)));
