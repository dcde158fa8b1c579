import type { Node } from 'estree';
import type { Syntax } from './syntax.js';

/** Whether the node is the function of a call or of a tagged template. */
export function isCalled(syntax: Syntax, node: Node): boolean {
  const parent = syntax.parent(node);
  if (parent?.type === 'ChainExpression') return isCalled(syntax, parent);
  if (parent?.type === 'TaggedTemplateExpression') return parent.tag === node;
  return parent?.type === 'CallExpression' && parent.callee === node;
}

/** Whether the node, or a field reached from it, is assigned or deleted. */
export function isWritten(syntax: Syntax, node: Node): boolean {
  const parent = syntax.parent(node);
  switch (parent?.type) {
    case 'MemberExpression':
      return parent.object === node && isWritten(syntax, parent);
    case 'ChainExpression':
      return isWritten(syntax, parent);
    case 'AssignmentExpression':
    case 'AssignmentPattern':
    case 'ForInStatement':
    case 'ForOfStatement':
      return parent.left === node;
    case 'UnaryExpression':
      return parent.operator === 'delete';
    case 'Property':
      return parent.value === node && syntax.parent(parent)?.type === 'ObjectPattern';
    default:
      return parent?.type === 'UpdateExpression' || parent?.type === 'ArrayPattern' || parent?.type === 'RestElement';
  }
}
