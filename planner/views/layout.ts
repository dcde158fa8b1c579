import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel } from '@dagrejs/dagre';

export interface Point {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

/** `x` and `y` are the top left corner. */
export type Box = Point & Size;

export interface Layout extends Size {
  boxes: Map<string, Box>;
  /** In the order given. `label` is the middle of the room kept for it. */
  edges: { points: Point[]; label: Point }[];
}

export interface LayoutOptions {
  direction?: 'LR' | 'TB';
  /** Pixels between one rank and the next, and between neighbours in a rank. */
  rankGap?: number;
  nodeGap?: number;
}

/** Places boxes in ranks and routes the edges between them. */
export function layOut(
  nodes: readonly ({ id: string } & Size)[],
  edges: readonly { from: string; to: string; label?: Size }[],
  { direction = 'LR', rankGap = 48, nodeGap = 32 }: LayoutOptions = {},
): Layout {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  graph.setGraph({ rankdir: direction, ranksep: rankGap, nodesep: nodeGap });
  // dagre keeps nodes in plain objects, where an id like `__proto__` would not be a key.
  const keys = new Map(nodes.map(({ id }, index) => [id, `n${index}`]));
  const keyOf = (id: string) => keys.get(id) as string;
  const ends = edges.map(({ from, to }, index) => ({ v: keyOf(from), w: keyOf(to), name: `e${index}` }));
  for (const { id, width, height } of nodes) graph.setNode(keyOf(id), { width, height });
  for (const [index, end] of ends.entries()) graph.setEdge(end, { ...edges[index].label, labelpos: 'c' });
  layout(graph);

  const boxOf = ({ x = 0, y = 0, width, height }: NodeLabel) => ({
    x: x - width / 2,
    y: y - height / 2,
    width,
    height,
  });
  return {
    width: graph.graph().width ?? 0,
    height: graph.graph().height ?? 0,
    boxes: new Map(nodes.map(({ id }) => [id, boxOf(graph.node(keyOf(id)))])),
    edges: ends.map((end) => {
      const { points = [], x, y } = graph.edge(end);
      return { points, label: x === undefined || y === undefined ? points[points.length >> 1] : { x, y } };
    }),
  };
}

/** An SVG path from the first point to the last that bends smoothly around the others. */
export function pathThrough(points: readonly Point[]): string {
  const at = ({ x, y }: Point) => `${x.toFixed(1)} ${y.toFixed(1)}`;
  const halfway = (a: Point, b: Point) => at({ x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 });
  const bends = points.slice(1, -1).map((point, index) => `Q${at(point)} ${halfway(point, points[index + 2])}`);
  return `M${at(points[0])}L${halfway(points[0], points[1])}${bends.join('')}L${at(points[points.length - 1])}`;
}
