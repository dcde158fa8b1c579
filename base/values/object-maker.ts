/** The source of an object with these fields. They are quoted, so that a name stays text. */
export function literalOf(fields: readonly string[], sourceOf: (place: number) => string): string {
  // `__proto__` is only a plain field when it is computed.
  const nameOf = (field: string) => (field === '__proto__' ? '["__proto__"]' : JSON.stringify(field));
  return `{ ${fields.map((field, at) => `${nameOf(field)}: ${sourceOf(at)}`).join(', ')} }`;
}

/** Makes objects with these fields from their values. Compiled, because a literal is several times faster than a loop. */
export function objectMaker(fields: readonly string[]): (values: readonly unknown[]) => Record<string, unknown> {
  const body = `return ${literalOf(fields, (at) => `values[${at}]`)};`;
  return new Function('values', body) as ReturnType<typeof objectMaker>;
}

/**
 * Makes a whole number a small integer to V8. One read from a Float64Array is boxed, which slows any Map that it is a
 * key of.
 */
export const unboxed = (value: number): number => (Object.is(value | 0, value) ? value | 0 : value);
