import { typical } from '../harness/measure.js';
import type { JobRow } from '../parts/jobs.js';
import { type PeerRow, steadyRate } from '../parts/peers.js';
import { rate, seconds } from './format.js';
import type { Results } from './results.js';

interface Panel {
  title: string;
  format(value: number): string;
  groups: { name: string; bars: { engine: string; value: number }[] }[];
}

const WIDTH = 760;
const MARGIN = 20;
const BAR_X = 180;
const BAR_MAX_WIDTH = 480;
const LINE = 18;
const GROUP_GAP = 12;
const OURS = '#0b6bcb';
const THEIRS = '#9aa4af';

function panelsOf({ jobs, peers }: Results): Panel[] {
  const wall = Object.entries((jobs?.rows ?? {}) as Record<string, JobRow>).map(([name, row]) => ({
    name,
    bars: [
      { engine: 'Shardline', value: typical(row.shardline).wallS },
      { engine: 'Node loop', value: typical(row.loop).wallS },
    ],
  }));
  const steady = Object.entries((peers?.rows ?? {}) as Record<string, PeerRow>).map(([name, row]) => ({
    name,
    bars: Object.entries(row).map(([engine, series]) => ({ engine, value: steadyRate(series, 'cpuS') })),
  }));
  return [
    { title: 'Wall time, whole process (shorter is better)', format: seconds, groups: wall },
    { title: 'Records per CPU-second in steady state (longer is better)', format: rate, groups: steady },
  ].filter((panel) => panel.groups.length > 0);
}

function text(x: number, y: number, content: string, attributes = ''): string {
  const escaped = content.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return `<text x="${x}" y="${y + 13}"${attributes}>${escaped}</text>`;
}

/** Bars from zero, each job on its own scale: jobs differ widely, and only engines are being compared. */
export function chartOf(results: Results): string {
  const shapes: string[] = [];
  let y = MARGIN;
  for (const { title, format, groups } of panelsOf(results)) {
    shapes.push(text(MARGIN, y, title, ' font-size="15" font-weight="bold"'));
    y += LINE + GROUP_GAP;
    for (const { name, bars } of groups) {
      const longest = Math.max(...bars.map((bar) => bar.value || 0));
      shapes.push(text(MARGIN, y, name, ' font-weight="bold"'));
      for (const { engine, value } of bars) {
        const width = Math.round((value / longest) * BAR_MAX_WIDTH) || 0;
        const fill = engine === 'Shardline' ? OURS : THEIRS;
        shapes.push(
          text(BAR_X - 8, y, engine, ' text-anchor="end"'),
          `<rect x="${BAR_X}" y="${y + 1}" width="${width}" height="${LINE - 3}" fill="${fill}"/>`,
          text(BAR_X + width + 6, y, format(value)),
        );
        y += LINE;
      }
      y += GROUP_GAP;
    }
    y += GROUP_GAP;
  }
  shapes.push(text(MARGIN, y - GROUP_GAP, 'Each job has its own scale, from zero.', ' fill="#57606a"'));
  const height = y + MARGIN;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">`,
    '<title>Shardline beside a hand-written loop, Flink and Bytewax</title>',
    `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
    ...shapes,
    '</svg>\n',
  ].join('\n');
}
