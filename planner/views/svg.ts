import type { Graph } from '../../pipeline/graph.js';
import { OUT } from '../../pipeline/steps/kind.js';
import type { Hop, Plan, Segment, StepPlan } from '../plan.js';
import { hopLabel, printable, segmentLabel, segmentOf, stepLabel, stepsOf } from './labels.js';
import { type Box, type Layout, layOut, type Point, pathThrough, type Size } from './layout.js';

const MARGIN = 20;
const PADDING = 14;
const HEADER = 32;
const LINE = 15;
const STEP_HEIGHT = 44;
/** A segment is drawn as a stack of cards, one per lane up to this many. */
const MOST_CARDS = 4;
const CARD_OFFSET = 5;

const FONT = { name: 13, small: 11 };
const INK = '#1f2937';
const MUTED = '#566070';
const ROLE_COLOURS = {
  split: { fill: '#ecfdf5', stroke: '#047857' },
  worker: { fill: '#eff6ff', stroke: '#1d4ed8' },
  merge: { fill: '#fff7ed', stroke: '#c2410c' },
};

/** The plan as a picture that needs no fonts, styles or scripts from elsewhere. */
export function planSvg(plan: Plan, graph: Graph): string {
  const cards = plan.segments.map((segment) => cardOf(plan, graph, segment));
  const labels = plan.hops.map((hop) => hopLines(plan, hop));
  const layout = layOut(
    cards,
    plan.hops.map((hop, index) => ({
      from: segmentOf(plan, hop.from).name,
      to: segmentOf(plan, hop.to).name,
      label: sizeOf(labels[index]),
    })),
    { rankGap: 44 },
  );
  const title = `${plan.pipeline}, ordering ${plan.ordering}`;
  const width = Math.ceil(Math.max(layout.width, widthOf(title, FONT.name)) + 2 * MARGIN);
  const height = Math.ceil(layout.height + HEADER + 2 * MARGIN);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img"`,
    ` font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace">`,
    `<title>${escaped(`Plan of ${title}`)}</title>`,
    '<marker id="arrow" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse"',
    ` orient="auto"><path d="M0 0L8 4L0 8z" fill="${MUTED}"/></marker>`,
    rect({ x: 0, y: 0, width, height }, '#ffffff', 'none'),
    text(title, { x: MARGIN, y: MARGIN + FONT.name }, { size: FONT.name, bold: true, anchor: 'start' }),
    ...moved({ x: MARGIN, y: MARGIN + HEADER }, [
      ...cards.flatMap((card) => moved(layout.boxes.get(card.id) as Box, card.shapes)),
      ...arrows(layout, labels, 2, '#ffffff'),
    ]),
    '</svg>\n',
  ].join('\n');
}

/** Arrows join whole segments, so the label names the step that a hop leaves unless it is the obvious one. */
function hopLines(plan: Plan, hop: Hop): string[] {
  const isObvious = hop.port === OUT && stepsOf(plan, segmentOf(plan, hop.from)).at(-1)?.name === hop.from;
  const hasOneEntry = plan.hops.every((it) => it.to === hop.to || segmentOf(plan, it.to) !== segmentOf(plan, hop.to));
  return [
    ...(isObvious ? [] : [`from ${hop.from}${hop.port === OUT ? '' : `.${hop.port}`}`]),
    ...hopLabel(plan, hop),
    ...(hasOneEntry ? [] : [`to ${hop.to}`]),
  ];
}

function cardOf(plan: Plan, graph: Graph, segment: Segment): Size & { id: string; shapes: string[] } {
  const steps = stepsOf(plan, segment);
  const edges = graph.edges.filter(({ from, to }) => [from, to].every((step) => segment.steps.includes(step.name)));
  const ports = edges.map(({ port }) => (port === OUT ? [] : [port]));
  const stepWidth = Math.max(
    ...steps.flatMap((it) => [widthOf(it.name, FONT.name), widthOf(stepLabel(it), FONT.small)]),
  );
  const inner = layOut(
    steps.map((step) => ({ id: step.name, width: stepWidth + 2 * PADDING, height: STEP_HEIGHT })),
    edges.map(({ from, to }, index) => ({ from: from.name, to: to.name, label: sizeOf(ports[index]) })),
    { direction: 'TB', rankGap: 24, nodeGap: 16 },
  );

  const heading = segmentLabel(segment);
  const footing = segment.ordering === 'none' ? [] : [segment.ordering];
  const width = Math.max(inner.width, widthOf(heading, FONT.name), sizeOf(footing).width) + 2 * PADDING;
  const height = HEADER + inner.height + PADDING + footing.length * LINE;
  const behind = (Math.min(segment.parallelism, MOST_CARDS) - 1) * CARD_OFFSET;
  const { fill, stroke } = ROLE_COLOURS[segment.role];
  const stack = [];
  for (let offset = behind; offset >= 0; offset -= CARD_OFFSET) {
    stack.push(rect({ x: offset, y: offset, width, height }, fill, stroke));
  }
  const shapes = [
    ...stack,
    text(heading, { x: width / 2, y: 21 }, { size: FONT.name, bold: true, fill: stroke }),
    ...footing.map((line) => text(line, { x: width / 2, y: height - 10 }, { size: FONT.small, fill: stroke })),
    ...moved({ x: (width - inner.width) / 2, y: HEADER }, [
      ...steps.flatMap((step) => stepShapes(step, inner.boxes.get(step.name) as Box)),
      ...arrows(inner, ports, 1, fill),
    ]),
  ];
  return { id: segment.name, width: width + behind, height: height + behind, shapes };
}

function stepShapes(step: StepPlan, box: Box): string[] {
  const x = box.x + box.width / 2;
  return [
    rect(box, '#ffffff', step.state === 'none' ? '#9ca3af' : INK),
    text(step.name, { x, y: box.y + 19 }, { size: FONT.name, bold: true }),
    text(stepLabel(step), { x, y: box.y + 35 }, { size: FONT.small, fill: MUTED }),
  ];
}

function arrows({ edges }: Layout, labels: string[][], thickness: number, background: string): string[] {
  return edges.flatMap(({ points, label }, index) => {
    const line = `<path d="${pathThrough(points)}" fill="none" stroke="${MUTED}" stroke-width="${thickness}" marker-end="url(#arrow)"/>`;
    if (labels[index].length === 0) return [line];
    const size = sizeOf(labels[index]);
    const top = label.y - size.height / 2;
    return [
      line,
      rect({ x: label.x - size.width / 2, y: top, ...size }, background, 'none'),
      ...labels[index].map((words, row) =>
        text(words, { x: label.x, y: top + (row + 1) * LINE - 2 }, { size: FONT.small }),
      ),
    ];
  });
}

function sizeOf(lines: readonly string[]): Size {
  if (lines.length === 0) return { width: 0, height: 0 };
  return { width: Math.max(...lines.map((line) => widthOf(line, FONT.small))) + 8, height: lines.length * LINE + 4 };
}

/** A monospace character is about 0.61 of the font size wide; East Asian ones and emoji are twice that. */
function widthOf(words: string, fontSize: number): number {
  const cells = [...printable(words)].reduce((sum, character) => sum + (character >= '\u2e80' ? 2 : 1), 0);
  return Math.ceil(cells * fontSize * 0.61);
}

function moved({ x, y }: Point, shapes: readonly string[]): string[] {
  return [`<g transform="translate(${x} ${y})">`, ...shapes, '</g>'];
}

function rect({ x, y, width, height }: Box, fill: string, stroke: string): string {
  return `<rect x="${x}" y="${y}" width="${width}" height="${height}" rx="7" fill="${fill}" stroke="${stroke}"/>`;
}

function text(words: string, { x, y }: Point, { size = FONT.name, bold = false, fill = INK, anchor = 'middle' }) {
  const style = `font-size="${size}" fill="${fill}" text-anchor="${anchor}"${bold ? ' font-weight="bold"' : ''}`;
  return `<text x="${x}" y="${y}" ${style}>${escaped(words)}</text>`;
}

function escaped(words: string): string {
  return printable(words).replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
}
