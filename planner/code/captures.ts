import type { Variable } from 'eslint-scope';
import type { CallExpression, Identifier, Node } from 'estree';
import { isFunction, type Syntax, staticName, syntaxOf, type UserFunction } from './syntax.js';

/** The variables from outside that a function uses. */
export interface Captures {
  mentioned: Set<string>;
  changed: Set<string>;
}

const ANY = Infinity;
/**
 * Built-in methods that change their object, with the most arguments each takes.
 * A call with more is a library's function of the same name, like `add(date, days)`.
 */
const CHANGING_METHODS = new Map(
  Object.entries({
    ...{ push: ANY, unshift: ANY, splice: ANY, pop: 0, shift: 0, sort: 1, reverse: 0, fill: 3, copyWithin: 3 },
    ...{ set: 2, add: 1, delete: 1, clear: 0, next: 1, getOrInsert: 2, getOrInsertComputed: 2 },
  }),
);
/** Of Date and DataView. */
const SETTER = /^set(UTC)?(FullYear|Month|Date|Hours|Minutes|Seconds|Milliseconds|Time|(Big)?(Int|Uint|Float)\d+)$/;
export const CHANGES_FIRST_ARGUMENT =
  /^(Object|Reflect|Atomics)\.(assign|set|define\w+|deleteProperty|setPrototypeOf|add|sub|and|or|xor|store|\w*[eE]xchange)$/;

/** Methods whose result, or whose callback's argument, is part of their object. */
const GIVES_PART = new Set(['get', 'at', 'find', 'findLast', 'values', 'entries']);
const VISITS_PARTS = new Set(['forEach', 'map', 'flatMap', 'filter', 'find', 'findLast', 'some', 'every']);

/** Objects that only hold variables: `globalThis`, and what vitest and esbuild turn an import into. */
export const NAMESPACE = /^(globalThis|global|__vite_ssr_import_\d+__|__vi_import_\d+__|import_\w+)$/;
const HARMLESS = new Set(['console', 'undefined', 'NaN', 'Infinity']);

export function capturesOf(fn: UserFunction): Captures {
  const syntax = syntaxOf(fn);
  if (!syntax) return { mentioned: new Set(), changed: new Set() };
  const reader = new CaptureReader(syntax);
  return {
    mentioned: new Set(syntax.nodes.flatMap((node) => reader.capturedName(node) ?? [])),
    changed: new Set(syntax.nodes.flatMap((node) => reader.changedBy(node))),
  };
}

export function isChangingMethod(name: string, argumentCount: number): boolean {
  return SETTER.test(name) || argumentCount <= (CHANGING_METHODS.get(name) ?? -1);
}

function methodOf({ callee }: CallExpression): { object: Node; name: string } | undefined {
  if (callee.type !== 'MemberExpression') return undefined;
  return { object: callee.object, name: staticName(callee.property, callee.computed) ?? '' };
}

class CaptureReader {
  constructor(private readonly syntax: Syntax) {}

  /** The outer variable that the node itself names, if any. */
  capturedName(node: Node): string | undefined {
    if (node.type === 'ThisExpression') return this.#isOuterThis(node) ? 'this' : undefined;
    if (node.type === 'MemberExpression' && this.#isFree(node.object) && NAMESPACE.test(node.object.name)) {
      return staticName(node.property, node.computed) ?? node.object.name;
    }
    if (!this.#isFree(node) || HARMLESS.has(node.name)) return undefined;
    return NAMESPACE.test(node.name) && this.syntax.parent(node)?.type === 'MemberExpression' ? undefined : node.name;
  }

  /** The outer variables that evaluating this one node assigns to or mutates. */
  changedBy(node: Node): string[] {
    switch (node.type) {
      case 'AssignmentExpression':
      case 'ForInStatement':
      case 'ForOfStatement':
        return this.#assigned(node.left);
      case 'UpdateExpression':
        return this.#assigned(node.argument);
      case 'UnaryExpression':
        return node.operator === 'delete' ? this.#assigned(node.argument) : [];
      case 'CallExpression':
        return this.#owners(this.#changedByCall(node));
      default:
        return [];
    }
  }

  #assigned(target: Node | null): string[] {
    const name = target && this.capturedName(target);
    if (name) return [name];
    switch (target?.type) {
      case 'MemberExpression':
        return this.#owners(target.object);
      case 'ChainExpression':
        return this.#assigned(target.expression);
      case 'ArrayPattern':
        return target.elements.flatMap((element) => this.#assigned(element));
      case 'ObjectPattern':
        return target.properties.flatMap((it) => this.#assigned(it.type === 'Property' ? it.value : it));
      case 'AssignmentPattern':
        return this.#assigned(target.left);
      case 'RestElement':
        return this.#assigned(target.argument);
      default:
        return [];
    }
  }

  #changedByCall(call: CallExpression): Node | undefined {
    const method = methodOf(call);
    if (!method) return undefined;
    const { object, name } = method;
    if (this.#isFree(object) && CHANGES_FIRST_ARGUMENT.test(`${object.name}.${name}`)) return call.arguments[0];
    if ((name === 'call' || name === 'apply') && object.type === 'MemberExpression') {
      return CHANGING_METHODS.has(staticName(object.property, object.computed) ?? '') ? call.arguments[0] : undefined;
    }
    return isChangingMethod(name, call.arguments.length) ? object : undefined;
  }

  /** The outer variables that the expression's value may be, or be a part of. */
  #owners(node: Node | null | undefined, seen = new Set<Variable>()): string[] {
    const name = node && this.capturedName(node);
    if (name) return [name];
    return node ? this.#sourcesOf(node, seen).flatMap((source) => this.#owners(source, seen)) : [];
  }

  /** The expressions that the node's value may come from without being copied. */
  #sourcesOf(node: Node, seen: Set<Variable>): (Node | null | undefined)[] {
    switch (node.type) {
      case 'Identifier': {
        const variable = this.syntax.reference(node)?.resolved;
        if (!variable || seen.has(variable)) return [];
        seen.add(variable);
        return this.#valuesOf(variable);
      }
      case 'MemberExpression':
        return [node.object];
      case 'ChainExpression':
        return [node.expression];
      case 'AwaitExpression':
        return [node.argument];
      case 'ConditionalExpression':
        return [node.consequent, node.alternate];
      case 'LogicalExpression':
      case 'AssignmentExpression':
        return [node.left, node.right];
      case 'SequenceExpression':
        return node.expressions.slice(-1);
      case 'CallExpression': {
        const method = methodOf(node);
        if (!method || !GIVES_PART.has(method.name)) return [];
        return [this.#isFree(method.object) && method.object.name === 'Object' ? node.arguments[0] : method.object];
      }
      default:
        return [];
    }
  }

  /** Whatever a local variable is ever set to. `...rest` is a copy, and `for (key in x)` gives strings. */
  #valuesOf(variable: Variable): (Node | null | undefined)[] {
    const written = variable.references
      .filter((reference) => this.syntax.parent(reference.identifier as Node)?.type !== 'RestElement')
      .map((reference) => reference.writeExpr as Node | undefined)
      .filter((value) => value && this.syntax.parent(value)?.type !== 'ForInStatement');
    const visited = variable.defs.map((definition) => {
      const call = definition.type === 'Parameter' ? this.syntax.parent(definition.node as Node) : undefined;
      const method = call?.type === 'CallExpression' ? methodOf(call) : undefined;
      return method && VISITS_PARTS.has(method.name) ? method.object : undefined;
    });
    return [...written, ...visited];
  }

  #isFree(node: Node): node is Identifier {
    return this.syntax.isFree(node);
  }

  #isOuterThis(node: Node): boolean {
    for (let at = this.syntax.parent(node); at && at !== this.syntax.root; at = this.syntax.parent(at)) {
      if (at.type === 'ClassBody' || (isFunction(at) && at.type !== 'ArrowFunctionExpression')) return false;
    }
    return true;
  }
}
