import { KEY_GROUPS } from '../../base/key-groups.js';
import { forEachLine } from '../../state/save-lines.js';
import type { GroupRange } from './manifest.js';

/** Key groups are written, and listed, in this many equal ranges. A reader of one key or lane passes over the others. */
export const SLICES = 16;
const GROUPS_PER_SLICE = KEY_GROUPS / SLICES;

export const sliceOf = (group: number): number => Math.floor(group / GROUPS_PER_SLICE);

export const groupsOfSlices = (first: number, last = first): GroupRange => [
  first * GROUPS_PER_SLICE,
  (last + 1) * GROUPS_PER_SLICE - 1,
];

/** A section's lines for each slice, in their order. A line for every lane is in all of them. */
export function sliced(section: Buffer): Buffer[] {
  const lengths = new Array<number>(SLICES).fill(0);
  const forEachPlace = (visit: (slice: number, start: number, end: number) => void) =>
    forEachLine(section, (group, start, _entryAt, end) => {
      if (group !== undefined) visit(sliceOf(group), start, end + 1);
      else for (let slice = 0; slice < SLICES; slice++) visit(slice, start, end + 1);
    });
  forEachPlace((slice, start, end) => {
    lengths[slice] += end - start;
  });
  const slices = lengths.map((length) => Buffer.allocUnsafe(length));
  lengths.fill(0);
  forEachPlace((slice, start, end) => {
    lengths[slice] += section.copy(slices[slice], lengths[slice], start, end);
  });
  return slices;
}
