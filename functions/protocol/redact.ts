import { inGroupsOf } from '../../base/batching.js';
import { fieldOf, isRecord } from '../../base/keys.js';
import type { Blobs } from '../../connectors/s3/blobs.js';
import { parseJson } from '../../formats/json/parse.js';
import { toJson } from '../../formats/json/stringify.js';
import type { DeadLetter } from '../../pipeline/dead-letter.js';
import { byFields, digestOf, type Erasure } from '../../pipeline/erasure.js';
import { DEAD_LETTERS } from './deliver.js';
import { listLetters, putInputs, readInputs, readLetters } from './letters.js';

const OBJECTS_AT_ONCE = 8;

/** A JSON member whose value is a string, a number or a boolean. */
const MEMBER = /"([^"\\]*)"\s*:\s*("(?:[^"\\]|\\.)*"|-?\d+(?:\.\d+)?|true|false)/g;
const BETWEEN_WORDS = /[\s,;|=:"'{}[\]]+/;

export type StoredLetter = DeadLetter & { erased?: true };
type Group = ReturnType<typeof byFields>[number];

/** Whether the value, or any object inside it, has the key's fields and values. */
function holdsKey(value: unknown, group: Group): boolean {
  if (typeof value !== 'object' || value === null) return false;
  const values = isRecord(value) ? group.fields.map((field) => fieldOf(value, field)) : [undefined];
  if (!values.includes(undefined) && group.digests.has(digestOf(values))) return true;
  return Object.values(value).some((inner) => holdsKey(inner, group));
}

/** Text that was never parsed has no fields. It is searched for JSON members, and for a one-field key as a word. */
function textHoldsKey(text: string, { fields, digests }: Group): boolean {
  const names = fields.map((field) => field.slice(field.lastIndexOf('.') + 1));
  const values = names.map((): unknown => undefined);
  for (const [, name, json] of text.matchAll(MEMBER)) {
    if (!names.includes(name)) continue;
    try {
      values[names.indexOf(name)] = parseJson(json);
    } catch {
      continue;
    }
    if (!values.includes(undefined) && digests.has(digestOf(values))) return true;
  }
  return fields.length === 1 && [text, ...text.split(BETWEEN_WORDS)].some((word) => digests.has(digestOf([word])));
}

/**
 * Replaces each dead letter that holds an erased key by one without its record and reason, under the same number.
 * Returns how many it replaced. `onKept` is shown the others. It can be interrupted and run again.
 */
export async function redactLetters(blobs: Blobs, erasures: readonly Erasure[], onKept?: (json: string) => void) {
  const groups = byFields(erasures);
  const isErased = ({ record }: DeadLetter) =>
    groups.some((group) => (typeof record === 'string' ? textHoldsKey(record, group) : holdsKey(record, group)));
  let count = 0;

  async function redact(name: string): Promise<void> {
    const erased = new Set<number>();
    const lines = (await readLetters(blobs, name)).map((json, at) => {
      const letter = parseJson(json) as DeadLetter;
      if (!isErased(letter)) {
        onKept?.(json);
        return `${json}\n`;
      }
      erased.add(at);
      return `${toJson({ ...letter, reason: 'erased', record: null, erased: true } satisfies StoredLetter)}\n`;
    });
    if (erased.size === 0) return;
    // The inputs go first, because only the letters tell which of them match.
    const inputs = (await readInputs(blobs, name)).map((input, at) => (erased.has(at) ? null : input));
    if (inputs.length > 0) await putInputs(blobs, name, inputs);
    await blobs.put(DEAD_LETTERS + name, Buffer.from(lines.join('')));
    count += erased.size;
  }

  for (const objects of inGroupsOf(OBJECTS_AT_ONCE, await listLetters(blobs))) {
    await Promise.all(objects.map(({ name }) => redact(name)));
  }
  return count;
}
