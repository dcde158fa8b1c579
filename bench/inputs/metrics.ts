import { Random } from '../../examples/random.js';
import { type Input, START_MS } from '../harness/cache.js';

/** The fields that the job reads. A record has 40. */
export interface Metric {
  timestamp: number;
  service: string;
  cpu_load: number;
  latency_ms: number;
  retries: number;
}

const RECORDS_PER_MS = 2;
const TEAMS = ['billing', 'search', 'checkout', 'identity', 'catalog', 'shipping', 'media', 'ads', 'mail', 'reports'];
const ROLES = ['api', 'worker', 'gateway', 'scheduler', 'cache'];
const GAUGES = ['memory', 'disk', 'network', 'queue', 'heap', 'pool', 'cache'];

/** Wide records of about 1,250 bytes, in time order, from 50 services. */
function* samples(): Generator<Metric> {
  const random = new Random(4);
  const hex = (digits: number) =>
    random
      .int(0, 16 ** digits - 1)
      .toString(16)
      .padStart(digits, '0');
  const uuid = () => `${hex(4)}${hex(4)}-${hex(4)}-4${hex(3)}-a${hex(3)}-${hex(6)}${hex(6)}`;
  // One draw has too few bits to fill a double.
  const float = (limit: number) => (random.next() + random.next() / 2 ** 32) * limit;
  const gauge = (name: string) => [
    [`${name}_mean`, float(100)],
    [`${name}_drift`, float(2) - 1],
    [`${name}_samples`, random.int(0, 5000)],
  ];
  for (let i = 0; ; i++) {
    const sample = {
      event_id: uuid(),
      trace_id: uuid(),
      timestamp: START_MS + Math.floor(i / RECORDS_PER_MS),
      host: `ip-10-0-${random.int(0, 255)}-${random.int(0, 255)}`,
      region: random.pick(['eu-west-1', 'us-east-1', 'ap-southeast-2']),
      service: `${random.pick(TEAMS)}-${random.pick(ROLES)}`,
      version: `2.${random.int(0, 30)}.${random.int(0, 9)}`,
      canary: random.next() < 0.05,
      cpu_load: float(1),
      ...Object.fromEntries(GAUGES.flatMap(gauge)),
      session_id: uuid(),
      parent_id: random.next() < 0.3 ? null : uuid(),
      latitude: float(180) - 90,
      longitude: float(360) - 180,
      latency_ms: float(900),
      status: random.pick([200, 200, 201, 429, 503]),
      retries: random.int(0, 3),
      level: random.pick(['INFO', 'INFO', 'WARNING', 'ERROR']),
      sampled: random.next() < 0.5,
      account_id: uuid(),
    };
    yield sample;
  }
}

/** With a space after each colon and comma, as Python's `json.dumps` writes. */
function print(record: Metric): string {
  const fields = Object.entries(record).map(([name, value]) => `"${name}": ${JSON.stringify(value)}`);
  return `{${fields.join(', ')}}`;
}

export function metrics(count: number): Input<Metric> {
  return { name: 'metrics', count: Math.round(count), generate: samples, print };
}
