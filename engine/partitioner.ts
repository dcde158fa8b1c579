import { groupOfHash, hashed, keyGroupOf, laneOfGroup, NO_FIELDS_HASH } from '../base/key-groups.js';
import { isPath } from '../base/keys.js';
import type { Origin } from '../base/origin.js';
import { isFlatObject } from '../base/values/check.js';
import { type Projection, projectionOf } from '../formats/projection.js';
import type { Scanned } from '../formats/scan/scanner.js';
import { PackedRows, type Rows } from './packed-rows.js';
import { noRows, type Row } from './position.js';

/**
 * A lane seldom gets more than this many times the rows that it got in the last epoch, so its array seldom has to grow.
 */
const SPARE_ROOM = 1.125;
/** How many shapes of flat record an edge packs, and how wide they may be. Other records are sent as values. */
const MAX_SHAPES = 4;
const MAX_SHAPE_FIELDS = 64;

/** The packed rows of one projection. */
interface Packing {
  projection: Projection;
  byLane: PackedRows[];
  /** The slot of each key field, or -1 for one that the projection lacks. */
  keys: Int32Array;
}

/** Sorts an edge's rows, as they arrive, by the lane that they go to. */
export class Partitioner {
  #rows: Row[][];
  readonly #packings = new Map<Projection, Packing>();
  #last: Packing | undefined;
  /** A path's value can be in one of several slots. */
  readonly #hasPaths: boolean;
  /** Projections that each have all of some flat records that a step made. */
  readonly #shapes: Projection[] = [];

  /**
   * `admits` checks that a row can be sent. A row that still holds the input's record needs no check. With `packsValues`,
   * flat records are packed as projected ones are.
   */
  constructor(
    private readonly partitionBy: readonly string[],
    private readonly lanes: number,
    private readonly admits: (row: Row) => boolean,
    private readonly packsValues: boolean,
  ) {
    this.#rows = Array.from({ length: lanes }, noRows);
    this.#hasPaths = partitionBy.some(isPath);
  }

  push(row: Row): void {
    const { asRead } = row;
    const projection = asRead === undefined ? this.#shapeOf(row) : typeof asRead === 'object' ? asRead : undefined;
    if (asRead === undefined && !projection && !this.admits(row)) return;
    const lane = this.lanes === 1 ? 0 : laneOfGroup(keyGroupOf(row.value, this.partitionBy), this.lanes);
    if (projection) this.#packingOf(projection).byLane[lane].addRow(row);
    else this.#rows[lane].push(row);
  }

  /** As `push`, for the scanned line whose slots are at `start`. It is packed without making a row or a record. */
  add(index: number, place: number, time: number, origin: Origin, scanned: Scanned, start: number): void {
    const { keys, byLane } = this.#packingOf(scanned.projection);
    const group = this.#hasPaths
      ? keyGroupOf(scanned.projection.unpack(scanned, start), this.partitionBy)
      : groupOfSlots(scanned, start, keys);
    byLane[laneOfGroup(group, this.lanes)].addScanned(index, place, time, origin, scanned, start);
  }

  /** For each lane, its lists since the last call. Each is in order. */
  take(): Rows[][] {
    const packings = [...this.#packings.values()];
    const taken = this.#rows.map((rows, lane) =>
      [rows, ...packings.map(({ byLane }) => byLane[lane])].filter((list) => list.length > 0),
    );
    this.#rows = this.#rows.map(noRows);
    this.#last = undefined;
    for (const packing of packings) {
      const { projection, byLane } = packing;
      if (byLane.every((rows) => rows.length === 0)) this.#packings.delete(projection);
      else packing.byLane = byLane.map(({ length }) => PackedRows.withRoom(projection, SPARE_ROOM * length));
    }
    return taken;
  }

  #shapeOf({ value, origin }: Row): Projection | undefined {
    if (!this.packsValues || typeof origin === 'string') return undefined;
    const shapes = this.#shapes;
    for (let at = 0; at < shapes.length; at++) if (shapes[at].isAllOf(value)) return shapes[at];
    if (shapes.length === MAX_SHAPES || !isFlatObject(value)) return undefined;
    const names = Object.keys(value as object);
    const shape = names.length <= MAX_SHAPE_FIELDS ? projectionOf(names.map((name) => [name])) : undefined;
    if (shape) shapes.push(shape);
    return shape;
  }

  #packingOf(projection: Projection): Packing {
    if (this.#last?.projection === projection) return this.#last;
    this.#last = this.#packings.get(projection) ?? {
      projection,
      byLane: Array.from({ length: this.lanes }, () => PackedRows.withRoom(projection, 0)),
      keys: Int32Array.from(this.partitionBy, (key) => projection.fields.find(({ name }) => name === key)?.slot ?? -1),
    };
    this.#packings.set(projection, this.#last);
    return this.#last;
  }
}

function groupOfSlots({ numbers, refs, others }: Scanned, start: number, keys: Int32Array): number {
  let hash = NO_FIELDS_HASH;
  for (let at = 0; at < keys.length; at++) {
    const slot = start + keys[at];
    if (slot < start) hash = hashed(hash, null);
    else if (Number.isNaN(numbers[slot])) hash = hashed(hash, others[refs[2 * slot]]);
    else hash = hashed(hash, numbers[slot]);
  }
  return groupOfHash(hash);
}
