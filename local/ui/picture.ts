import { counted } from '../../base/words.js';
import type { StageLayout } from '../../functions/protocol/layout.js';
import type { Plan } from '../../planner/plan.js';
import { hopLabel, segmentOf } from '../../planner/views/labels.js';
import { type Box, layOut, type Point, pathThrough, type Size } from '../../planner/views/layout.js';

// Pixels, as in page/graph.css: a card is its padding, three rows of headings, and a row for each lane.
const CARD_WIDTH = 290;
const CARD_PADDING = 20;
const ROW_HEIGHT = 24;
const HEADING_ROWS = 3;
const HOP_LABEL = { width: 72, height: 48 };

/** The plan, laid out: a card for each stage, and a path for each pair of stages that records pass between. */
export interface Picture extends Size {
  cards: { name: string; label: string; steps: string[]; lanes: number; box: Box }[];
  hops: { from: string; path: string; label: string[]; at: Point }[];
}

export function pictureOf(plan: Plan, stages: StageLayout[], lanesIn: (stage: string) => number): Picture {
  const stageOf = (step: string) => {
    const { role, name } = segmentOf(plan, step);
    return plan.collapsed || role === 'split' ? stages[0].name : name;
  };
  const edges = plan.hops
    .map((hop) => ({ hop, from: stageOf(hop.from), to: stageOf(hop.to), label: HOP_LABEL }))
    .filter(({ from, to }, at, all) => from !== to && at === all.findIndex((it) => it.from === from && it.to === to));
  const nodes = stages.map(({ name }) => ({
    id: name,
    width: CARD_WIDTH,
    height: CARD_PADDING + ROW_HEIGHT * (HEADING_ROWS + lanesIn(name)),
  }));
  const layout = layOut(nodes, edges, { rankGap: 24, nodeGap: 24 });
  return {
    width: layout.width,
    height: layout.height,
    cards: stages.map(({ name }) => ({
      name,
      label: plan.collapsed ? 'the whole pipeline' : counted(lanesIn(name), 'lane'),
      steps: plan.steps.map((step) => step.name).filter((step) => stageOf(step) === name),
      lanes: lanesIn(name),
      box: layout.boxes.get(name) as Box,
    })),
    hops: edges.map(({ hop, from }, index) => {
      const { points, label } = layout.edges[index];
      return { from, path: pathThrough(points), label: hopLabel(plan, hop), at: label };
    }),
  };
}
