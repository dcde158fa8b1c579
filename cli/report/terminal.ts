import { styleText } from 'node:util';

/** Users' text for a terminal: control characters are spelt out, so that they cannot move the cursor or recolour. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) =>
    character === '\n' || character === '\t'
      ? character
      : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Colours text for stderr, unless that is piped or `NO_COLOR` is set. */
export function paint(style: 'bold' | 'dim' | 'red' | 'yellow', text: string): string {
  const hasColour = process.stderr.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  return hasColour ? styleText(style, text, { validateStream: false }) : text;
}

/** By hand, because loading the locale data would take longer than a small run does. */
export const figure = (count: number): string => String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ',');

export const counted = (count: number, noun: string): string => `${figure(count)} ${noun}${count === 1 ? '' : 's'}`;

/** Lines of aligned columns. The first `leftColumns` are text; the rest are figures, set to the right. */
export function table(rows: readonly (readonly string[])[], leftColumns = 1): string[] {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const pad = (cell: string, column: number) =>
    column < leftColumns ? cell.padEnd(widths[column]) : cell.padStart(widths[column]);
  return rows.map((row) => row.map(pad).join('  ').trimEnd());
}

const CLEAR_LINE = '\r\u001b[K';

/** A line on stderr, in place of any progress shown there. */
export function say(line: string): void {
  process.stderr.write(`${process.stderr.isTTY ? CLEAR_LINE : ''}${line}\n`);
}

/** Replaces the last line of a terminal. */
export function overwrite(line: string): void {
  process.stderr.write(`${CLEAR_LINE}${line.slice(0, (process.stderr.columns || 80) - 1)}`);
}

export const warn = (message: string): void => say(`${paint('yellow', 'note:')} ${printable(message)}`);
