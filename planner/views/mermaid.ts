import type { Edge, Graph } from '../../pipeline/graph.js';
import { OUT } from '../../pipeline/steps/kind.js';
import type { Plan } from '../plan.js';
import { hopLabel, printable, segmentLabel, stepLabel, stepsOf } from './labels.js';

/** The plan as a Mermaid flowchart: a subgraph per segment, and a thick arrow per hop. */
export function planMermaid(plan: Plan, graph: Graph): string {
  const idOf = (name: string) => `step${plan.steps.findIndex((step) => step.name === name)}`;
  const arrowOf = ({ from, port, to, slot }: Edge) => {
    const hop = plan.hops.find((it) => it.from === from.name && it.to === to.name && it.slot === slot);
    const words = [...(port === OUT ? [] : [port]), ...(hop ? hopLabel(plan, hop) : [])];
    return `${hop ? '==>' : '-->'}${words.length > 0 ? `|${label(words)}|` : ''}`;
  };
  const lines = [
    ...plan.segments.flatMap((segment, index) => [
      `subgraph segment${index}[${label([segmentLabel(segment)])}]`,
      ...stepsOf(plan, segment).map((step) => `  ${idOf(step.name)}(${label([step.name, stepLabel(step)])})`),
      'end',
    ]),
    ...graph.edges.map((edge) => `${idOf(edge.from.name)} ${arrowOf(edge)} ${idOf(edge.to.name)}`),
  ];
  return `flowchart LR\n${lines.map((line) => `  ${line}\n`).join('')}`;
}

/** Mermaid reads HTML, Markdown and its own syntax inside labels, so nearly all punctuation becomes entities. */
function label(lines: readonly string[]): string {
  const asEntity = (character: string) => `#${character.codePointAt(0)};`;
  return `"${lines.map((line) => printable(line).replace(/[^\p{L}\p{N} ,/-]/gu, asEntity)).join('<br/>')}"`;
}
