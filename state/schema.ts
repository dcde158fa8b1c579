import { isDeepStrictEqual } from 'node:util';
import { RunError } from '../base/errors.js';

type Names = readonly string[];

/** One of an aggregate's fields. `of` is the record's field that it reads, and null for a function or none. */
export type FieldSchema = [name: string, kind: string, of: string | null];

/**
 * What a step's stored cells mean. It is saved with them, and checked when they are restored. The plan's id is made
 * from it too, so a change that matters to state can never be deployed in place. What is left out, such as functions and
 * a ttl, may change freely.
 */
export interface StateSchema {
  kind: string;
  /** The key fields of the left and of the right input. They are the same for a step with one input. */
  keys: [Names, Names];
  /** The options that decide what a cell holds, such as an aggregate's window. State is refused when they change. */
  options?: Record<string, string | number | boolean>;
  fields?: FieldSchema[];
  /** For a join or a lookup: the streams that lead only to its left input, and those that lead only to its right. */
  sides?: [Names, Names];
  /** The user's number for what the state of a `scan` or a `process` looks like. It is left out when it is 1. */
  version?: number;
  /** Set if the step can take state of a lower version. It is no part of the plan's id. */
  hasMigrate?: true;
}

export const versionOf = ({ version }: StateSchema): number => version ?? 1;

/** Where an aggregate's fields are in cells that were stored under another schema. */
export interface FieldMoves {
  /** For each of today's fields, its place among the stored ones, or -1 if it is new. */
  from: number[];
  storedCount: number;
}

/** How stored cells become today's. */
export interface Migration {
  moves?: FieldMoves;
  /** What the user should hear about it. */
  notes: string[];
}

/**
 * Undefined when the cells can be used and kept as they are. Throws a `RunError` when the step would misread them.
 * A string is what version 1 of saved state has in place of a schema.
 */
export function migrationOf(step: string, stored: StateSchema | string, now: StateSchema): Migration | undefined {
  const refuse = (change: string): never => {
    throw new RunError(`step "${step}" has state from when ${change}. Change it back.`, step);
  };
  if (typeof stored === 'string') {
    return {
      notes: [...matchVersion1(stored, now, step, refuse).notes, ...(matchVersions(step, 1, now)?.notes ?? [])],
    };
  }
  if (describe(stored) !== describe(now) || !isDeepStrictEqual(stored.keys, now.keys)) {
    refuse(`it was [${describe(stored)}], and is now [${describe(now)}]`);
  }
  const crossed = stored.sides?.flatMap((side, slot) => side.filter((name) => now.sides?.[1 - slot].includes(name)));
  if (crossed?.length) refuse(`"${crossed[0]}" led to its other input`);
  if (!stored.fields || !now.fields) return matchVersions(step, versionOf(stored), now);
  if (isDeepStrictEqual(stored.fields, now.fields)) return undefined;
  return matchFields(stored.fields, now.fields, step, refuse);
}

function matchVersions(step: string, stored: number, now: StateSchema): Migration | undefined {
  const version = versionOf(now);
  if (stored === version) return undefined;
  const has = `step "${step}" has state of version ${stored}`;
  if (stored > version) {
    throw new RunError(
      `${has}, and its code has the lower version ${version}. Use code of version ${stored} or higher.`,
      step,
    );
  }
  if (!now.hasMigrate) {
    throw new RunError(
      `${has}, and its code has version ${version} and no migrate. Add migrate(state, fromVersion).`,
      step,
    );
  }
  return { notes: [`${has}, which goes through migrate to become version ${version}.`] };
}

function matchFields(
  stored: FieldSchema[],
  now: FieldSchema[],
  step: string,
  refuse: (change: string) => never,
): Migration {
  const from = now.map(([name]) => stored.findIndex((field) => field[0] === name));
  const notes: string[] = [];
  for (const [at, field] of now.entries()) {
    const [name, kind, of] = field;
    if (from[at] < 0) {
      notes.push(`step "${step}" has the new field "${name}", which starts empty in the windows that are open.`);
      continue;
    }
    const [, storedKind, storedOf] = stored[from[at]];
    // A function may read anything, so only two field names can be seen to differ.
    if (storedKind !== kind || (storedOf !== null && of !== null && storedOf !== of)) {
      refuse(`its field "${name}" was ${describeField(stored[from[at]])}, which is now ${describeField(field)}`);
    }
  }
  for (const [name] of stored.filter((_, at) => !from.includes(at))) {
    notes.push(`step "${step}" no longer has the field "${name}", so its totals in open windows are dropped.`);
  }
  return { moves: { from, storedCount: stored.length }, notes };
}

/** Version 1 has no names for the fields, and no right-hand key. What cannot be checked is noted instead. */
function matchVersion1(stored: string, now: StateSchema, step: string, refuse: (change: string) => never): Migration {
  const kinds = now.fields?.map(([, kind]) => kind);
  const described = describe({ ...now, keys: [now.keys[0], now.keys[0]] }) + (kinds ? ` of ${kinds.join(', ')}` : '');
  if (stored !== described) refuse(`it was [${stored}], and is now [${described}]`);
  const risks = [
    kinds?.some((kind, at) => kind !== 'count' && kinds.indexOf(kind) !== at) &&
      'without the names of its totals. If its fields have changed places since, open windows have the wrong totals.',
    now.options?.kind === 'session' &&
      kinds?.includes('fold') &&
      'with perhaps only the fields that its fold read then. Until those sessions close, the fold must not read others.',
    !isDeepStrictEqual(...now.keys) &&
      'without the name of its right-hand key. If that has changed since, the stored records will not match.',
  ];
  return {
    notes: risks.flatMap((risk) => (risk ? `step "${step}" has state that an earlier release stored ${risk}` : [])),
  };
}

/** These words are also how version 1 stored a schema, so they must not change. */
function describe({ kind, keys: [left, right], options }: StateSchema): string {
  const key = `(${left.join(', ')})${isDeepStrictEqual(left, right) ? '' : ` and (${right.join(', ')})`}`;
  return `${kind} by ${key}${options ? ` over ${Object.values(options).join(' ')}` : ''}`;
}

const describeField = ([, kind, of]: FieldSchema) => `${kind}(${of === null ? '' : JSON.stringify(of)})`;
