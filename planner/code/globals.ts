import type { Identifier, Node } from 'estree';
import { type Syntax, syntaxOf, type UserFunction } from './syntax.js';

/** A global that a program sets is enumerable. Of the built-in ones, only these are. */
const ENUMERABLE_BUILT_IN =
  /^((set|clear)(Timeout|Interval|Immediate)|queueMicrotask|structuredClone|atob|btoa|fetch|crypto|performance|navigator)$/;

/** Whether the function uses nothing from outside but built-in globals, and so has no helper to follow. */
export function isSelfContained(fn: UserFunction): boolean {
  const syntax = syntaxOf(fn);
  return syntax !== null && !syntax.nodes.some((node) => reachesOutside(syntax, node));
}

function reachesOutside(syntax: Syntax, node: Node): boolean {
  if (node.type === 'ThisExpression' || node.type === 'Super') return true;
  if (node.type !== 'Identifier') return false;
  return syntax.isFree(node) ? !isBuiltIn(node, syntax.parent(node)) : syntax.isOwnName(node);
}

function isBuiltIn({ name }: Identifier, parent: Node | undefined): boolean {
  // These are likely names for a helper too. Node's `process` is used for its properties, and `escape` is obsolete.
  if (name === 'process') return parent?.type === 'MemberExpression';
  if (name === 'escape' || name === 'unescape' || name === 'globalThis') return false;
  return Object.getOwnPropertyDescriptor(globalThis, name)?.enumerable === false || ENUMERABLE_BUILT_IN.test(name);
}
