import { bar, byId, compact, draw, element } from './dom.js';

/** Below this the text is too small, and the picture scrolls instead. */
const LEAST_ZOOM = 0.62;

function placed(node, box) {
  const { x: left, y: top, width, height } = box;
  for (const [name, pixels] of Object.entries({ left, top, width, height })) {
    if (pixels !== undefined) node.style[name] = `${pixels}px`;
  }
  return node;
}

const cells = (...contents) => contents.map((content) => element('span', {}, content));

function card({ name, label, steps, lanes, box }) {
  const headings = cells('lane', '', 'rate/s', 'lag', 'epoch done');
  const row = () => element('div', { class: 'lane', 'data-lane': '' }, ...headings.map(() => element('span', {})));
  return placed(
    element(
      'article',
      { class: 'stage', 'data-stage': name },
      element('h3', {}, element('small', {}, label), name),
      element('p', { title: steps.join(', ') }, ...steps.map((step) => element('span', { class: 'tag' }, step))),
      element('div', { class: 'lane heading' }, ...headings),
      ...Array.from({ length: lanes }, row),
    ),
    box,
  );
}

function canvas({ width, height, cards, hops }) {
  const arrowhead = element(
    'marker',
    { id: 'arrow', viewBox: '0 0 8 8', refX: 7, refY: 4, markerWidth: 4.5, markerHeight: 4.5, orient: 'auto' },
    element('polygon', { points: '0,0 8,4 0,8' }),
  );
  const paths = hops.map((hop) => element('path', { d: hop.path }));
  const labels = hops.map(({ label, at }) => placed(element('p', { class: 'hop' }, label.join('\n')), at));
  const lines = element('svg', { width, height, 'aria-hidden': true }, arrowhead, ...paths);
  return [placed(element('div', { class: 'canvas' }, lines, ...labels, ...cards.map(card)), { width, height })];
}

/** Rows are changed in place, because replacing one would close its tooltip. */
function showLane(row, lane, rate, topRate) {
  Object.assign(row.dataset, { lane: lane.id, tone: lane.awaited ?? '' });
  row.title = lane.details;
  const contents = [lane.label, bar(topRate > 0 ? rate / topRate : 0), compact(rate), lane.lag, lane.epochDone];
  for (const [index, content] of contents.entries()) row.children[index].replaceChildren(content);
}

/** The picture is drawn once for each plan. Only the lanes and the flow change with every poll. */
export function drawGraph(picture, lanes, rates) {
  const graph = byId('graph');
  draw(graph, picture, canvas);
  const room = graph.clientWidth - 2 * Number.parseFloat(getComputedStyle(graph).paddingLeft);
  graph.firstChild.style.zoom = Math.max(LEAST_ZOOM, Math.min(1, room / picture.width));

  const lanesOf = (stage) => lanes.filter((lane) => lane.stage === stage);
  const topRateOf = (stage) => Math.max(0, ...lanesOf(stage).map((it) => rates.of(it.id)));
  for (const node of graph.querySelectorAll('.stage')) {
    const { stage } = node.dataset;
    const [rows, topRate] = [node.querySelectorAll('[data-lane]'), topRateOf(stage)];
    for (const [index, lane] of lanesOf(stage).entries()) showLane(rows[index], lane, rates.of(lane.id), topRate);
  }
  for (const [index, path] of graph.querySelectorAll('path').entries()) {
    path.classList.toggle('flowing', topRateOf(picture.hops[index].from) > 0);
  }
}
