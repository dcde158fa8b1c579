import { type Field, isPlain, type Path, type Projection, projectionOf } from '../projection.js';
import { Batch } from '../scan/batch.js';
import * as layout from '../scan/layout.js';
import type { Scanner, ScanRequest } from '../scan/scanner.js';
import { type Wasm, wasm } from '../scan/wasm.js';
import { valueIn } from './parse.js';

const LF = 10;
const QUOTE = 34;
const MAX_LEARNT_FIELDS = 64;
/** Past this share of declined lines, scanning whole records costs more than it saves. */
const MAX_DECLINED = 0.25;

export function jsonScanner({ projection, timeField }: ScanRequest): Scanner | undefined {
  const module = wasm();
  if (!module) return undefined;
  return projection ? scannerOf(module, projection, false, timeField) : wholeRecordScanner(module, timeField);
}

function scannerOf(module: Wasm, projection: Projection, isWhole: boolean, timeField?: string): Scanner | undefined {
  const batch = new Batch(projection, isWhole, timeField);
  const isTimeApart = timeField !== undefined && batch.timeSlot === projection.width;
  // A whole record that lacks the time field is a dead letter, which is for the plain decoder to make.
  if (isWhole && isTimeApart) return undefined;
  const time = isTimeApart ? [{ name: timeField, slot: batch.timeSlot, fields: [] }] : [];
  const timeRole = isTimeApart ? layout.ROLE_TIME : layout.ROLE_VALUE_AND_TIME;
  const settings = settingsOf([...projection.fields, ...time], ({ slot }) =>
    slot === batch.timeSlot ? timeRole : layout.ROLE_VALUE,
  );
  if (!settings) return undefined;
  return {
    scan(window) {
      module.memory.set(settings, layout.SETTINGS);
      return batch.collect(module, module.exports.scanJson(module.load(window), batch.mostLines, batch.width, isWhole));
    },
  };
}

/** The tree of nodes that `layout.ts` describes. Undefined if it does not fit, or a name cannot be written in UTF-8. */
function settingsOf(fields: readonly Field[], roleOf: (field: Field) => number): Buffer | undefined {
  const nodes: Field[] = [{ name: '', slot: -1, fields: [...fields] }];
  for (const node of nodes) nodes.push(...node.fields);
  const names = nodes.map(({ name }) => Buffer.from(name));
  let nameAt = nodes.length * layout.NODE_BYTES;
  const settings = Buffer.concat([Buffer.alloc(nameAt), ...names]);
  if (settings.length > layout.SETTINGS_BYTES || nodes.some(({ name }, at) => name !== names[at].toString())) {
    return undefined;
  }
  const offsetOf = (node: Field) => nodes.indexOf(node) * layout.NODE_BYTES;
  for (const [at, node] of nodes.entries()) {
    const offset = offsetOf(node);
    names[at].copy(settings, offset + layout.NODE_HEAD, 0, 8);
    settings.writeInt32LE(names[at].length, offset + layout.NODE_LENGTH);
    settings.writeInt32LE(layout.SETTINGS + nameAt, offset + layout.NODE_NAME);
    settings.writeInt32LE(8 * node.slot, offset + layout.NODE_SLOT);
    settings.writeInt32LE(roleOf(node), offset + layout.NODE_ROLE);
    nameAt += names[at].length;
    for (const [place, child] of node.fields.entries()) {
      const name = names[nodes.indexOf(child)];
      const bit = (name.length + (name[0] ?? QUOTE)) & 63;
      settings[offset + layout.NODE_FILTER + (bit >> 3)] |= 1 << (bit & 7);
      const next = node.fields[(place + 1) % node.fields.length];
      settings.writeInt32LE(layout.SETTINGS + offsetOf(next), offsetOf(child) + layout.NODE_NEXT);
      if (place === 0) settings.writeInt32LE(layout.SETTINGS + offsetOf(child), offset + layout.NODE_CHILD);
    }
  }
  return settings;
}

/**
 * Takes the members of one line as a projection, and scans the lines that have just those. When too few have, it rests
 * for a number of windows that doubles each time, and then learns from another line.
 */
function wholeRecordScanner(module: Wasm, timeField: string | undefined): Scanner {
  let learnt: Scanner | undefined;
  let [rest, nextRest] = [0, 1];
  return {
    scan(window) {
      if (rest-- > 0) return undefined;
      if (!learnt) {
        const paths = pathsIn(valueIn({ json: window.toString('utf8', 0, window.indexOf(LF)) }));
        if (paths.length > 0 && paths.length <= MAX_LEARNT_FIELDS) {
          learnt = scannerOf(module, projectionOf(paths), true, timeField);
        }
      }
      const scanned = learnt?.scan(window);
      let declined = 0;
      for (let line = 0; scanned && line < scanned.count; line++) if (scanned.ends[line] < 0) declined++;
      if (scanned && declined <= MAX_DECLINED * scanned.count) return scanned;
      learnt = undefined;
      rest = nextRest *= 2;
      return undefined;
    },
  };
}

/** The paths of a record's values. An empty object is a value, as is an array. */
function pathsIn(value: unknown): Path[] {
  if (!isPlain(value)) return [];
  return Object.entries(value).flatMap(([name, inner]) => {
    const paths = pathsIn(inner);
    return paths.length > 0 ? paths.map((path) => [name, ...path]) : [[name]];
  });
}
