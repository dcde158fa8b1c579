/** One member of a sample line. */
export interface Member {
  /** From the `{` or `,` before its name up to its value: at least 4 bytes. */
  lead: Buffer;
  /** Its place among the wanted fields, or -1. */
  field: number;
  /** The first character of its value. */
  first: string;
}

/** Where a scan leaves the wanted fields, and how it reads any value that it has no shortcut for. */
export interface ScanTarget {
  numbers: Float64Array;
  others: unknown[];
  /** Returns where the value ends, or -1. */
  readValue(start: number, field: number): number;
  /** The inside of a string that has no escapes. */
  readText(from: number, to: number): string;
}

/** Returns where the next line starts, or -1 unless this one is valid and has the sample's members. */
export type LayoutScan = (bytes: Buffer, words: DataView, start: number) => number;

/** A double holds any whole number of this many digits. */
export const MAX_EXACT_DIGITS = 15;

function matchLead(lead: Buffer): string {
  const tests = [`at + ${lead.length} > end`];
  for (let at = 0; at < lead.length; at += 4) {
    const offset = Math.min(at, lead.length - 4);
    tests.push(`words.getInt32(at + ${offset}, true) !== ${lead.readInt32LE(offset)}`);
  }
  return `if (${tests.join(' || ')}) return -1; from = at += ${lead.length};`;
}

/** Leaves `at` at `from` unless the value is a short whole number without a sign. */
function readWhole(field: number, terminator: number): string {
  return `
    whole = bytes[at] - 48;
    if (whole >>> 0 <= 9) {
      most = whole === 0 ? 1 : ${MAX_EXACT_DIGITS};
      while ((digit = bytes[++at] - 48) >>> 0 <= 9) ${field < 0 ? ';' : 'whole = whole * 10 + digit;'}
      if (digit !== ${terminator - 48} || at - from > most) at = from;
      ${field < 0 ? '' : `numbers[${field}] = whole;`}
    }`;
}

/** Nonzero if a byte of `word` is a quote, a backslash or a control character. Its lowest bit is in the first such. */
export const stopsIn = (word: number): number =>
  (((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101) | (word - 0x20202020)) & ~word & 0x80808080;

export const firstStop = (stops: number): number => (31 - Math.clz32(stops & -stops)) >> 3;

/** Leaves `at` at `from` unless the value is a string without escapes. */
const readString = (field: number): string => `
  if (bytes[at] === 34) {
    stops = 0;
    for (at++; at + 4 <= end && (stops = stopsIn(words.getInt32(at, true))) === 0; ) at += 4;
    at = stops !== 0 && bytes[(at += firstStop(stops))] === 34 ? at + 1 : from;
    ${field < 0 ? '' : `if (at > from) { numbers[${field}] = NaN; others[${field}] = readText(from + 1, at - 1); }`}
  }`;

/**
 * Compiles a scan for lines with these members in this order, then the bytes of `ending`. It is faster than a
 * scan that must ask what comes next. Only numbers go into its source, never the input's text.
 */
export function compileLayout(members: readonly Member[], ending: Buffer, target: ScanTarget): LayoutScan {
  const absent = [...target.numbers.keys()].filter((field) => !members.some((member) => member.field === field));
  const steps = members.map(({ lead, field, first }, at) => {
    const terminator = (members[at + 1]?.lead ?? ending)[0];
    const shortcut = /\d/.test(first) ? readWhole(field, terminator) : first === '"' ? readString(field) : '';
    return `${matchLead(lead)} ${shortcut} if (at === from && (at = readValue(from, ${field})) < 0) return -1;`;
  });
  const source = `return (bytes, words, at) => {
    const end = bytes.length;
    let from = 0, whole = 0, digit = 0, most = 0, stops = 0;
    ${steps.join('\n')}
    ${absent.map((field) => `numbers[${field}] = NaN; others[${field}] = undefined;`).join('\n')}
    return ${[...ending].map((byte, at) => `bytes[at + ${at}] === ${byte}`).join(' && ')} ? at + ${ending.length} : -1;
  };`;
  const given = { ...target, stopsIn, firstStop };
  return new Function(`{ ${Object.keys(given).join()} }`, source)(given);
}
