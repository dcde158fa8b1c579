import { createRequire } from 'node:module';
import type { Reference, ScopeManager } from 'eslint-scope';
import type { Function as FunctionNode, Identifier, MemberExpression, Node, Program } from 'estree';

export type UserFunction = (...values: never[]) => unknown;

// Required on first use: their CommonJS builds load in half the time, and planning is on the path to first output.
const require = createRequire(import.meta.url);

/** A function's source as a tree, with each name resolved to its declaration. */
export class Syntax {
  /** The function's own node. */
  readonly root: FunctionNode;
  /** Everything inside it. */
  readonly nodes: Node[] = [];
  readonly scopes: ScopeManager;
  readonly #parents = new Map<Node, Node>();
  readonly #references = new Map<Node, Reference>();

  constructor(program: Program) {
    const { analyze }: typeof import('eslint-scope') = require('eslint-scope');
    this.scopes = analyze(program, { ecmaVersion: 2022, sourceType: 'module', ignoreEval: true });
    for (const scope of this.scopes.scopes) {
      for (const reference of scope.references) this.#references.set(reference.identifier as Node, reference);
    }
    this.#visit(program);
    this.root = this.nodes.find(isFunction) as FunctionNode;
  }

  parent(node: Node): Node | undefined {
    return this.#parents.get(node);
  }

  /** Undefined where the name is not a use of a variable, such as a property's name. */
  reference(name: Identifier): Reference | undefined {
    return this.#references.get(name);
  }

  #visit(node: Node): void {
    this.nodes.push(node);
    for (const child of Object.values(node).flat()) {
      if (typeof child?.type !== 'string') continue;
      this.#parents.set(child, node);
      this.#visit(child);
    }
  }
}

const parsed = new WeakMap<UserFunction, Syntax | null>();

/** Null when there is no source to read, as for a built-in or bound function. */
export function syntaxOf(fn: UserFunction): Syntax | null {
  if (!parsed.has(fn)) parsed.set(fn, parse(Function.prototype.toString.call(fn)));
  return parsed.get(fn) as Syntax | null;
}

function parse(source: string): Syntax | null {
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
      const syntax = new Syntax(acorn.parse(asExpression, options) as Program);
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
