import { RunError } from '../../base/errors.js';

/** A snapshot is sent as Kinesis records that each start with a line like `#shardline-snapshot 1 ID 0 more`. */
const MARKER = /^#shardline-snapshot (\d+) (.*)\n/;
const FIELDS = /^([\w-]+) (\d{1,9}) (more|last)$/;
const VERSION = 1;
const MAX_MARKER_BYTES = 256;

export interface SnapshotPart {
  /** Tells this snapshot from every other of its table. */
  id: string;
  /** Counts from 0. */
  part: number;
  isLast: boolean;
}

export const markerOf = ({ id, part, isLast }: SnapshotPart): string =>
  `#shardline-snapshot ${VERSION} ${id} ${part} ${isLast ? 'last' : 'more'}\n`;

/** `rows` is what follows the marker. Undefined for a record that has none. */
export function snapshotPartIn(data: Buffer): (SnapshotPart & { rows: Buffer }) | undefined {
  const [line, version, rest = ''] = MARKER.exec(data.toString('latin1', 0, MAX_MARKER_BYTES)) ?? [];
  if (Number(version) > VERSION) {
    throw new RunError(
      `a table was sent a snapshot of format ${version}, and this version of Shardline reads up to ${VERSION}. ` +
        'Deploy with the version that sent it. Records wait in the stream meanwhile.',
    );
  }
  const [, id, part, end] = FIELDS.exec(rest) ?? [];
  return line && id ? { id, part: Number(part), isLast: end === 'last', rows: data.subarray(line.length) } : undefined;
}
