import type { Node, ObjectPattern } from 'estree';
import { type Syntax, staticName, syntaxOf, type UserFunction } from './syntax.js';

/** The fields that a function reads of one parameter; undefined when it may use the value in any other way. */
export function fieldsRead(fn: UserFunction, position: number): string[] | undefined {
  const syntax = syntaxOf(fn);
  if (!syntax) return undefined;
  const { root, nodes } = syntax;
  const canReachAnything = (node: Node) => node.type === 'Identifier' && ['arguments', 'eval'].includes(node.name);
  if (nodes.some(canReachAnything) || root.params.some((param) => param.type === 'RestElement')) return undefined;

  const param = root.params[position];
  if (!param) return [];
  if (param.type === 'ObjectPattern') return allKnown(keysOf(param));
  if (param.type !== 'Identifier') return undefined;
  const variable = syntax.scopes.getDeclaredVariables(root).find((it) => it.identifiers.includes(param));
  return variable && allKnown(variable.references.flatMap(({ identifier }) => fieldsAt(syntax, identifier as Node)));
}

/** What one use of the parameter reads. Undefined stands for anything. */
function fieldsAt(syntax: Syntax, use: Node): (string | undefined)[] {
  const parent = syntax.parent(use);
  if (parent?.type === 'VariableDeclarator' && parent.init === use && parent.id.type === 'ObjectPattern') {
    return keysOf(parent.id);
  }
  if (parent?.type !== 'MemberExpression' || parent.object !== use) return [undefined];
  const outer = syntax.parent(parent);
  // A method gets the whole record as `this`.
  const isMethod = outer?.type === 'CallExpression' && outer.callee === parent;
  return [isMethod ? undefined : staticName(parent.property, parent.computed)];
}

function keysOf(pattern: ObjectPattern): (string | undefined)[] {
  return pattern.properties.map((it) => (it.type === 'Property' ? staticName(it.key, it.computed) : undefined));
}

function allKnown(fields: (string | undefined)[]): string[] | undefined {
  return fields.every((field) => field !== undefined) ? fields : undefined;
}
