import { counted } from '../../base/words.js';
import type { Plan, Segment } from '../plan.js';
import { hopLabel, printable, segmentLabel, stepLabel, stepsOf } from './labels.js';

const COLUMNS = 100;

/** The plan for a person to read: each segment, what feeds it, and why. */
export function planText(plan: Plan): string {
  const target = plan.target === 'lambda' ? 'Lambda' : 'threads';
  const lines = [
    `Plan ${plan.id} for "${plan.pipeline}" on ${target}: ${counted(plan.segments.length, 'segment')}, ordering ${plan.ordering}`,
    ...(plan.collapsed ? ['Every segment has one lane, so they run as one stage with no stream between them.'] : []),
    ...plan.segments.flatMap((segment, index) => ['', ...segmentLines(plan, segment, index + 1)]),
    ...(plan.notes.length > 0 ? ['', 'Notes', ...plan.notes.flatMap((note) => wrapped('   - ', note))] : []),
  ];
  return joinLines(lines);
}

function segmentLines(plan: Plan, segment: Segment, number: number): string[] {
  const { batchSize, batchTimeMs, ordering } = segment;
  const facts = [
    segmentLabel(segment),
    `routing ${segment.routing}`,
    ...(ordering === 'none' ? [] : [`ordering ${ordering}`]),
    ...(batchSize === null ? [] : [`batches of up to ${batchSize}`]),
    ...(batchTimeMs === 0 ? [] : [`batch time ${batchTimeMs / 1000} s`]),
  ];
  const hops = plan.hops.filter((hop) => segment.steps.includes(hop.to));
  const reads = plan.sources.find((source) => segment.steps.includes(source.name))?.reads;
  const steps = stepsOf(plan, segment).map((step) => `${step.name} (${stepLabel(step)})`);
  return [
    `${number}. ${segment.name}: ${facts.join(', ')}`,
    ...hops.flatMap((hop) => wrapped('   from   ', `${hop.from}: ${hopLabel(plan, hop).join(', ')}`)),
    ...(reads?.length ? wrapped('   reads  ', `only ${reads.join(', ')}`) : []),
    ...wrapped('   steps  ', steps.join(', ')),
    ...segment.reasons.flatMap((reason, index) => wrapped(index === 0 ? '   why    - ' : '          - ', reason)),
  ];
}

/** `text` after `lead`, with further lines indented to match. */
export function wrapped(lead: string, text: string): string[] {
  const [first, ...words] = text.split(' ');
  const lines = [lead + first];
  for (const word of words) {
    if (lines[lines.length - 1].length + word.length < COLUMNS) lines[lines.length - 1] += ` ${word}`;
    else lines.push(' '.repeat(lead.length) + word);
  }
  return lines;
}

export function joinLines(lines: readonly string[]): string {
  return lines.map((line) => `${printable(line)}\n`).join('');
}
