import { readFileSync } from 'node:fs';
import { PipelineError } from '../base/errors.js';

// Each version of Node has its own zone rules, so `Intl` is never asked. The build puts one release of the IANA
// database in a file beside this module, and a Lambda asset has a file of the same name with only the zones it uses.

export const ZONES_FILE = 'zones.json';

export interface ZoneTable {
  /** Of the IANA database, like `2026f`. */
  release: string;
  /** Each is `offsets|choices|changes`, as moment-timezone packs them; see `unpacked`. */
  zones: Record<string, string>;
  /** Other names for those zones. A Lambda asset has none. */
  links?: Record<string, string>;
}

export interface ZoneRules {
  /** The times at which the offset changes, rising. */
  readonly changesMs: readonly number[];
  /** Local time less UTC before each change, and then after the last. */
  readonly offsetsMs: readonly number[];
}

/** It is global because this module is in more than one bundle. */
const USED = Symbol.for('shardline.zones');
const shared = globalThis as { [USED]?: ZoneTable };

/** The zones that this thread has asked for, which a pipeline that it has loaded will ask for again on Lambda. */
export const zonesUsed = (): ZoneTable | undefined => shared[USED];

let table: ZoneTable | undefined;

export function zoneRules(zone: string): ZoneRules {
  table ??= JSON.parse(readFileSync(new URL(ZONES_FILE, import.meta.url), 'utf8')) as ZoneTable;
  const { release, zones, links = {} } = table;
  const name = Object.hasOwn(links, zone) ? links[zone] : zone;
  if (!Object.hasOwn(zones, name)) throw new PipelineError([whyUnknown(zone, table)]);
  shared[USED] = { release, zones: { ...shared[USED]?.zones, [zone]: zones[name] } };
  return unpacked(zones[name]);
}

function whyUnknown(zone: string, { release, zones, links }: ZoneTable): string {
  const problem = `There is no time zone ${JSON.stringify(zone)}`;
  if (!links) return `${problem} in this bundle. The pipeline must name the same zones when it is bundled and run.`;
  const cityOf = (name: string) => name.replace(/.*\//, '').replaceAll(' ', '_').toLowerCase();
  const meant = Object.keys({ ...zones, ...links }).find((name) => cityOf(name) === cityOf(zone));
  const fix = meant
    ? `Did you mean '${meant}'?`
    : "Write a name like 'Europe/Berlin' or 'UTC'. For a fixed offset, use tumbling('1d', { offset }).";
  return `${problem} in the IANA database (${release}). ${fix}`;
}

const BASE_60 = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWX';

/** Minutes in base 60, perhaps with a point and one digit of seconds. */
function minutesToMs(text: string): number {
  const [minutes, seconds = '0'] = text.replace('-', '').split('.');
  const total = [...minutes, seconds].reduce((sum, digit) => 60 * sum + BASE_60.indexOf(digit), 0);
  return (text.startsWith('-') ? -1000 : 1000) * total;
}

/** The zone's offsets west of UTC, a digit for each period that picks one of them, and each change less the last. */
function unpacked(packed: string): ZoneRules {
  const [offsets, choices, changes] = packed.split('|');
  const westMs = offsets.split(' ').map(minutesToMs);
  const changesMs = changes ? changes.split(' ').map(minutesToMs) : [];
  for (let at = 1; at < changesMs.length; at++) changesMs[at] += changesMs[at - 1];
  return { changesMs, offsetsMs: Array.from(choices, (digit) => 0 - westMs[BASE_60.indexOf(digit)]) };
}
