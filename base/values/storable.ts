import { isDeepStrictEqual, types } from 'node:util';
import { NotAValue, type Shape } from './check.js';

/** Listing a longer array's keys would cost a string for each element. */
const MAX_LISTED_ELEMENTS = 16;

/**
 * Throws `NotAValue` if the object has anything that encoding would lose or freeze. It does not look inside the
 * object's values. State is changed in place, so unlike a record it must come back able to do all that it did.
 */
export function checkStorable(value: object, shape: Shape): void {
  if (types.isProxy(value)) throw new NotAValue('a Proxy');
  if (shape === 'object' || shape === 'bare') {
    for (const key of Reflect.ownKeys(value)) checkField(value, key);
  } else if (mayHaveProperties(value, shape)) {
    const extra = Reflect.ownKeys(value).find((key) => key !== 'length' && !/^\d+$/.test(String(key)));
    const what = shape === 'array' ? 'an array' : `a ${value.constructor.name}`;
    if (extra !== undefined) throw new NotAValue(`${what} with a property "${String(extra)}"`);
  }
}

function checkField(value: object, key: string | symbol): void {
  if (typeof key === 'symbol') throw new NotAValue(`a field whose key is ${String(key)}`);
  const { enumerable, get, set } = Object.getOwnPropertyDescriptor(value, key) as PropertyDescriptor;
  if (get || set) throw new NotAValue(`a ${get ? 'getter' : 'setter'} "${key}"`);
  if (!enumerable) throw new NotAValue(`a field "${key}" that is not enumerable`);
}

/**
 * A long array is compared with its slice, which has the elements but no other properties. Node compares the two
 * without listing the elements' keys.
 */
function mayHaveProperties(value: object, shape: Shape): boolean {
  if (shape === 'date' || shape === 'map' || shape === 'set') return true;
  const list = value as unknown[];
  if (list.length > MAX_LISTED_ELEMENTS) return !isDeepStrictEqual(list, list.slice());
  return shape !== 'array' || Reflect.ownKeys(list).at(-1) !== 'length';
}
