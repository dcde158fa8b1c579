/**
 * A snapshot reaches its table in parts, numbered from 0. A part's rows come between an `open` and a `close`, with no
 * other rows of the table among them. A file or an S3 object is one part, and has no id.
 */
export type SnapshotSignal = { kind: 'open'; id: string | null; part: number } | { kind: 'close'; isLast: boolean };

/** What a table sends to the steps that read it. Parcels hold these, so their form must not change. */
export type TableChange = { kind: 'put' | 'delete'; row: unknown } | SnapshotSignal;

export const isSnapshotSignal = (signal: { kind: string }): signal is SnapshotSignal =>
  signal.kind === 'open' || signal.kind === 'close';
