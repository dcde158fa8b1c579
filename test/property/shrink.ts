import type { Case, Node } from './case.js';

/** The case without `node`, whose readers read its first input instead. */
function bypass(testCase: Case, node: Node): Case {
  const nodes = testCase.nodes
    .filter((other) => other !== node)
    .map((other) => ({
      ...other,
      inputs: other.inputs.map((input) => (node.outputs.includes(input) ? node.inputs[0] : input)),
    }));
  const { [node.name]: _, ...lines } = testCase.lines;
  return { ...testCase, nodes, lines };
}

function* smaller(testCase: Case): Generator<Case> {
  const { nodes, lines } = testCase;
  for (const node of nodes.toReversed()) {
    const isRead = nodes.some((other) => other.inputs.includes(node.name));
    if (node.inputs.length > 0 || (!isRead && nodes.length > 1)) yield bypass(testCase, node);
  }
  for (const node of nodes.filter(({ config }) => Object.keys(config).length > 0)) {
    yield { ...testCase, nodes: nodes.map((other) => (other === node ? { ...node, config: {} } : other)) };
  }
  for (const [source, all] of Object.entries(lines)) {
    for (let size = all.length; size >= 1; size >>= 1) {
      for (let at = 0; at < all.length; at += size) {
        yield { ...testCase, lines: { ...lines, [source]: all.toSpliced(at, size) } };
      }
    }
  }
}

/** A case that still fails, and from which no one step, setting or line can be taken. */
export async function shrink(testCase: Case, fails: (candidate: Case) => Promise<boolean>): Promise<Case> {
  for (const candidate of smaller(testCase)) if (await fails(candidate)) return shrink(candidate, fails);
  return testCase;
}
