const UNKNOWN = 'lost in noise';

export const whole = (value: number) => Math.round(value).toLocaleString('en-US');
export const seconds = (value: number) => `${value.toFixed(2)} s`;
export const megabytes = (value: number) => `${whole(value)} MB`;
export const ratio = (value: number) => (Number.isNaN(value) ? UNKNOWN : value.toFixed(2));
/** Three significant digits: more would be noise. */
export const rate = (value: number) => (Number.isNaN(value) ? UNKNOWN : whole(Number(value.toPrecision(3))));

/** A Markdown table, padded so that it also reads well in a terminal. */
export function table(header: readonly string[], lines: readonly string[][]): string {
  const widths = header.map((title, i) => Math.max(title.length, ...lines.map((line) => line[i]?.length ?? 0)));
  const row = (cells: readonly string[]) =>
    `| ${widths.map((width, i) => (cells[i] ?? '').padEnd(width)).join(' | ')} |`;
  return [row(header), row(widths.map((width) => '-'.repeat(width))), ...lines.map(row)].join('\n');
}
