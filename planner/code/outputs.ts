import type { Function as FunctionNode, Node } from 'estree';
import { isFunction, type Syntax, staticName } from './syntax.js';

/** The expressions that give a function's output records. Undefined stands for outputs that cannot be seen. */
export type Outputs = (Node | undefined)[];
export type OutputFinder = (syntax: Syntax) => Outputs;

/** Of a function that returns its one output. */
export const returned: OutputFinder = (syntax) => returnsOf(syntax, syntax.root);

/** Of a function that returns `[state, output]`. */
export const secondOfPair: OutputFinder = (syntax) =>
  returned(syntax).map((pair) => {
    const isPlain = pair?.type === 'ArrayExpression' && pair.elements.every((it) => it?.type !== 'SpreadElement');
    return isPlain ? (pair.elements[1] ?? undefined) : undefined;
  });

/** Of a function that returns a list of outputs, or yields them. */
export const listedOrYielded: OutputFinder = (syntax) => {
  if (!syntax.root.generator) return returned(syntax).flatMap((list) => itemsOf(syntax, list));
  return syntax.nodes.flatMap((node) => {
    if (node.type !== 'YieldExpression' || syntax.enclosing(node, isFunction) !== syntax.root) return [];
    return node.delegate ? itemsOf(syntax, node.argument ?? undefined) : [node.argument ?? undefined];
  });
};

/** Of a function that calls `emit` on its second parameter. */
export const emitted: OutputFinder = (syntax) => {
  const context = syntax.root.params[1];
  if (!context) return [];
  const variable = syntax.scopes.getDeclaredVariables(syntax.root).find((it) => it.identifiers[0] === context);
  if (!variable) return [undefined];
  return variable.references.flatMap(({ identifier }): Outputs => {
    const member = syntax.parent(identifier as Node);
    if (member?.type !== 'MemberExpression') return [undefined];
    const name = staticName(member.property, member.computed);
    if (name !== undefined && name !== 'emit') return [];
    const call = syntax.parent(member);
    return [name && call?.type === 'CallExpression' && call.callee === member ? call.arguments[0] : undefined];
  });
};

function returnsOf(syntax: Syntax, fn: FunctionNode): Outputs {
  if (fn.body.type !== 'BlockStatement') return branchesOf(fn.body);
  const values = syntax.nodes.flatMap((node) =>
    node.type === 'ReturnStatement' && syntax.enclosing(node, isFunction) === fn ? branchesOf(node.argument) : [],
  );
  return alwaysExits(fn.body) && !fn.generator ? values : [undefined];
}

function branchesOf(node: Node | null | undefined): Outputs {
  if (node?.type !== 'ConditionalExpression') return [node ?? undefined];
  return [...branchesOf(node.consequent), ...branchesOf(node.alternate)];
}

function alwaysExits(node: Node | null | undefined): boolean {
  switch (node?.type) {
    case 'BlockStatement':
      return node.body.some(alwaysExits);
    case 'IfStatement':
      return alwaysExits(node.consequent) && alwaysExits(node.alternate);
    case 'TryStatement':
      return alwaysExits(node.block) && (!node.handler || alwaysExits(node.handler.body));
    default:
      return node?.type === 'ReturnStatement' || node?.type === 'ThrowStatement';
  }
}

const KEEPS_ITEMS = ['filter', 'slice', 'sort', 'toSorted', 'reverse', 'toReversed'];

function itemsOf(syntax: Syntax, list: Node | undefined): Outputs {
  if (list?.type === 'ArrayExpression') {
    return list.elements.flatMap((it) =>
      it?.type === 'SpreadElement' ? itemsOf(syntax, it.argument) : branchesOf(it),
    );
  }
  if (list?.type !== 'CallExpression' || list.callee.type !== 'MemberExpression') return [undefined];
  const method = staticName(list.callee.property, list.callee.computed) ?? '';
  if (KEEPS_ITEMS.includes(method)) return itemsOf(syntax, list.callee.object);
  const [callback] = list.arguments;
  if (!callback || !isFunction(callback)) return [undefined];
  if (method === 'flatMap') return returnsOf(syntax, callback).flatMap((inner) => itemsOf(syntax, inner));
  return method === 'map' ? returnsOf(syntax, callback) : [undefined];
}
