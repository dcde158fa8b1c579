import { createRequire } from 'node:module';
import type { Reference, ScopeManager } from 'eslint-scope';
import type { ClassExpression, Function as FunctionNode, Identifier, MemberExpression, Node, Program } from 'estree';

export type UserFunction = (...values: never[]) => unknown;

// Required on first use: their CommonJS builds load in half the time, and planning is on the path to first output.
const require = createRequire(import.meta.url);

/** A function's source as a tree, with each name resolved to its declaration. */
export class Syntax<Root extends Node = FunctionNode> {
  /** The function's own node. */
  readonly root: Root;
  /** Everything inside it. */
  readonly nodes: Node[] = [];
  readonly scopes: ScopeManager;
  readonly #parents = new Map<Node, Node>();
  readonly #children = new Map<Node, Node[]>();
  readonly #references = new Map<Node, Reference>();

  constructor(program: Program, isRoot: (node: Node) => boolean) {
    const { analyze }: typeof import('eslint-scope') = require('eslint-scope');
    this.scopes = analyze(program, { ecmaVersion: 2022, sourceType: 'module', ignoreEval: true });
    for (const scope of this.scopes.scopes) {
      for (const reference of scope.references) this.#references.set(reference.identifier as Node, reference);
    }
    this.#visit(program);
    this.root = this.nodes.find(isRoot) as Root;
  }

  parent(node: Node): Node | undefined {
    return this.#parents.get(node);
  }

  children(node: Node): Node[] {
    return this.#children.get(node) ?? [];
  }

  /** The nearest node around this one that passes the test, up to the root. */
  enclosing(node: Node, test: (node: Node) => boolean): Node | undefined {
    if (node === this.root) return undefined;
    const parent = this.parent(node);
    return !parent || test(parent) ? parent : this.enclosing(parent, test);
  }

  /** Undefined where the name is not a use of a variable, such as a property's name. */
  reference(name: Identifier): Reference | undefined {
    return this.#references.get(name);
  }

  /** Whether the node names a variable from outside the function. */
  isFree(node: Node): boolean {
    return this.#references.get(node)?.resolved === null;
  }

  /** Whether the node is the function's use of its own name. */
  isOwnName(node: Node): boolean {
    const definitions = this.#references.get(node)?.resolved?.defs ?? [];
    return definitions.some((it) => it.node === this.root && it.type !== 'Parameter');
  }

  #visit(node: Node): void {
    this.nodes.push(node);
    const children: Node[] = [];
    for (const value of Object.values(node)) {
      for (const child of Array.isArray(value) ? value : [value]) if (child?.type) children.push(child);
    }
    this.#children.set(node, children);
    for (const child of children) {
      this.#parents.set(child, node);
      this.#visit(child);
    }
  }
}

const parsed = new WeakMap<UserFunction, Syntax | null>();

/** Null when there is no source to read, as for a built-in or bound function. */
export function syntaxOf(fn: UserFunction): Syntax | null {
  if (!parsed.has(fn)) parsed.set(fn, parse(fn, isFunction));
  return parsed.get(fn) as Syntax | null;
}

const parsedClasses = new WeakMap<UserFunction, Syntax<ClassExpression> | null>();

export function classSyntaxOf(fn: UserFunction): Syntax<ClassExpression> | null {
  if (!parsedClasses.has(fn))
    parsedClasses.set(
      fn,
      parse(fn, (node) => node.type === 'ClassExpression'),
    );
  return parsedClasses.get(fn) as Syntax<ClassExpression> | null;
}

function parse<Root extends Node>(fn: UserFunction, isRoot: (node: Node) => boolean): Syntax<Root> | null {
  const source = Function.prototype.toString.call(fn);
  const acorn: typeof import('acorn') = require('acorn');
  const options = {
    ecmaVersion: 'latest',
    ranges: true,
    // The function is cut out of its module and class.
    allowImportExportEverywhere: true,
    allowSuperOutsideMethod: true,
    checkPrivateFields: false,
  } as const;
  for (const asExpression of [`(${source})`, `(class { ${source} })`]) {
    try {
      const syntax = new Syntax<Root>(acorn.parse(asExpression, options) as Program, isRoot);
      return syntax.root ? syntax : null;
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
  }
  return null;
}

export function isFunction(node: Node): node is FunctionNode {
  return node.type.includes('Function');
}

/** The `x` of `a.x`, `a['x']`, or `{ x: ... }`; undefined when it is computed. */
export function staticName(key: MemberExpression['property'], computed: boolean): string | undefined {
  if (key.type === 'Literal') return typeof key.value === 'string' ? key.value : undefined;
  return key.type === 'Identifier' && !computed ? key.name : undefined;
}
