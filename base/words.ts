/** `a`, `a and b`, `a, b and c`. */
export function listed(words: readonly string[], conjunction = 'and'): string {
  return words.length < 2 ? words.join('') : `${words.slice(0, -1).join(', ')} ${conjunction} ${words.at(-1)}`;
}

export function quoted(names: readonly string[]): string {
  return listed(names.map((name) => `"${name}"`));
}

/**
 * Adds thousands separators without `Intl`, because loading the locale data would take longer than a small run does.
 */
export const figure = (count: number): string => String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ',');

export const counted = (count: number, noun: string): string => `${figure(count)} ${noun}${count === 1 ? '' : 's'}`;
