import type { Variable } from 'eslint-scope';
import type { Identifier, Node } from 'estree';
import { remembered } from './remembered.js';
import { isFunction, type Syntax, type UserFunction } from './syntax.js';
import { Closure, Fresh, type Value } from './values.js';

/** One captured function as it is called from one place: what its variables may hold, and what it makes. */
export class Frame {
  /** The last pass that went through its code. */
  pass = 0;
  readonly #values = new Map<Node, Set<Value>>();
  readonly #objects = new Map<Node, Fresh>();
  readonly #closures = new Map<Node, Closure>();

  constructor(
    readonly fn: UserFunction,
    readonly syntax: Syntax<Node>,
    /** The calls that lead from the step's function to this one. */
    readonly helpers: readonly string[],
  ) {}

  /** What `this` may be. */
  get self(): Set<Value> {
    return this.closureAt(this.syntax.root).self;
  }

  /** For a name that is declared or assigned, what it is given there. */
  at(node: Node): Set<Value> {
    return remembered(this.#values, node, () => new Set());
  }

  objectAt(node: Node): Fresh {
    return remembered(this.#objects, node, () => new Fresh());
  }

  closureAt(node: Node): Closure {
    return remembered(this.#closures, node, () => new Closure());
  }

  /** What `this` may be at a node. An inner function or class has its own. */
  thisAt(node: Node): Set<Value> {
    const { syntax } = this;
    const owner = syntax.enclosing(node, (it) => it.type === 'ClassBody' || it.type.startsWith('Function'));
    if (!owner) return this.self;
    const isOfRoot =
      owner === syntax.root || syntax.enclosing(owner, (it) => it.type === 'ClassExpression') === syntax.root;
    const isInner = syntax.enclosing(owner, isFunction) !== undefined;
    return isOfRoot && !isInner ? this.self : this.closureAt(owner).self;
  }

  /** What a local variable may hold where it is used. */
  read(variable: Variable, use: Identifier): Value[] {
    const names = variable.references.filter((it) => it.isWrite()).map((it) => it.identifier as Node);
    // After `list = [...list];` the variable no longer holds what it was given before.
    const since = Math.max(0, ...names.filter((name) => this.#isSurelyAssignedBefore(name, use)).map(startOf));
    const given = new Set([...(variable.identifiers as Node[]), ...names]);
    return [...given].filter((name) => startOf(name) >= since).flatMap((name) => [...this.at(name)]);
  }

  #isSurelyAssignedBefore(name: Node, use: Node): boolean {
    const assignment = this.syntax.parent(name);
    if (assignment?.type !== 'AssignmentExpression' || assignment.operator !== '=') return false;
    const statement = this.syntax.parent(assignment) as Node;
    const block = this.syntax.parent(statement) as Node;
    if (statement.type !== 'ExpressionStatement' || block.type !== 'BlockStatement') return false;
    return endOf(statement) <= startOf(use) && endOf(use) <= endOf(block);
  }
}

const startOf = (node: Node) => (node.range as [number, number])[0];
const endOf = (node: Node) => (node.range as [number, number])[1];
