import { counted } from '../../base/words.js';
import type { Hop, Plan, Segment, StepPlan } from '../plan.js';

// The words that every view of a plan uses for its parts.

export function segmentOf(plan: Plan, step: string): Segment {
  return plan.segments.find((segment) => segment.steps.includes(step)) as Segment;
}

export function stepsOf(plan: Plan, segment: Segment): StepPlan[] {
  return plan.steps.filter((step) => segment.steps.includes(step.name));
}

export function segmentLabel({ role, parallelism }: Segment): string {
  return `${role}, ${counted(parallelism, 'lane')}`;
}

export function stepLabel({ kind, state }: StepPlan): string {
  return state === 'none' ? kind : `${kind}, ${state} state`;
}

/** How records cross the hop, in two short lines. */
export function hopLabel(plan: Plan, hop: Hop): [string, string] {
  const from = segmentOf(plan, hop.from);
  const to = segmentOf(plan, hop.to);
  if (plan.collapsed) return ['no hop', 'collapsed'];
  if (hop.toAll) return ['broadcast', 'to every lane'];
  if (to.routing === 'hash') return [from.routing === 'hash' ? 'shuffle' : 'hash', `by ${hop.partitionBy.join(', ')}`];
  if (to.routing === 'round-robin') return ['round-robin', 'whole epochs'];
  return from.routing === 'single' ? ['pass on', 'in order'] : ['merge', 'in order'];
}

/** Control characters and text-direction marks as escapes, so that a name cannot redraw a terminal or break XML. */
export function printable(text: string): string {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replace(/[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069\ufffe\uffff]/gu, escaped);
}
