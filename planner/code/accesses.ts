import type { Variable } from 'eslint-scope';
import type { Identifier, MemberExpression, Node, ObjectPattern, Pattern, VariableDeclaration } from 'estree';
import { placesOf } from '../../base/keys.js';
import { isCalled, isWritten } from './places.js';
import { type Syntax, staticName, syntaxOf, type UserFunction } from './syntax.js';

/** One use of a record, or of a part of it. */
export interface Access {
  /** Empty for the record itself. */
  path: string[];
  /**
   * `presence`: only whether the value is an object, and what it is if not. `value`: all of it.
   * `write`: all of it, and something in it is assigned or deleted.
   */
  need: 'presence' | 'value' | 'write';
  /** Set when the path is empty. It follows "its function", as in "its function spreads the record". */
  why?: string;
}

const MOST_DEPTH = 8;

/** All that a function can do with one parameter. Whatever is not understood counts as a use of the whole value. */
export function accessesOf(fn: UserFunction, position: number): Access[] {
  const whole = (why: string): Access[] => [{ path: [], need: 'value', why }];
  const syntax = syntaxOf(fn);
  if (!syntax) return whole('has no source text to read');
  const { root, nodes } = syntax;
  for (const name of ['arguments', 'eval']) {
    if (nodes.some((node) => node.type === 'Identifier' && node.name === name)) return whole(`uses \`${name}\``);
  }
  if (root.params.some((param) => param.type === 'RestElement')) return whole('has a rest parameter');
  const param = root.params[position];
  if (!param) return [];
  if (param.type === 'AssignmentPattern') return whole('gives the record a default');
  const finder = new AccessFinder(syntax);
  finder.bind(param, [], root);
  return finder.accesses;
}

/** The accesses to a field by its name or path. A projected record would inherit a name like `constructor`, and not lack it. */
export function fieldAccesses(field: string): Access[] {
  return placesOf(field).map((path) => {
    const at = path.findIndex((name) => name in Object.prototype);
    return at < 0 ? { path, need: 'value' } : { path: path.slice(0, at), need: 'value', why: inherited(path[at]) };
  });
}

const inherited = (name: string) => `reads \`${name}\`, which every object inherits`;
const COMPUTED = 'picks a field by a computed name';

/** Follows a value through a function's text. It ignores the order of statements, so every branch counts. */
class AccessFinder {
  readonly accesses: Access[] = [];
  readonly #followed = new Set<Variable>();

  constructor(private readonly syntax: Syntax) {}

  /** The value at `path` is given to a pattern of `declaration`. */
  bind(pattern: Pattern, path: string[], declaration: Node): void {
    if (path.length > 0) this.#note(path, 'presence');
    if (pattern.type === 'Identifier') this.#alias(pattern, path, declaration);
    else if (pattern.type === 'ObjectPattern') this.#destructure(pattern, path, declaration);
    else if (pattern.type === 'AssignmentPattern') this.bind(pattern.left, path, declaration);
    else this.#note(path, 'value', 'takes the record as a list');
  }

  #alias(name: Identifier, path: string[], declaration: Node): void {
    const variable = this.syntax.scopes.getDeclaredVariables(declaration).find((it) => it.identifiers.includes(name));
    // Each variable is followed once, which bounds the work. A second value that it may hold is taken whole. A `var`
    // is not followed at all, because inside a `catch` it can assign to another variable than it declares.
    if (!variable || this.#followed.has(variable) || (declaration as VariableDeclaration).kind === 'var') {
      this.#note(path, 'value');
      return;
    }
    this.#followed.add(variable);
    for (const { identifier } of variable.references) if (identifier !== name) this.#follow(identifier as Node, path);
  }

  #destructure(pattern: ObjectPattern, path: string[], declaration: Node): void {
    for (const property of pattern.properties) {
      if (property.type === 'RestElement') this.#note(path, 'value', 'takes the rest of the record');
      else {
        const inner = this.#into(path, staticName(property.key, property.computed));
        if (inner) this.bind(property.value, inner, declaration);
      }
    }
  }

  /** The path of a field of the value at `path`. Where there can be none, all of that value is needed. */
  #into(path: string[], name: string | undefined): string[] | undefined {
    if (name !== undefined && !(name in Object.prototype) && path.length < MOST_DEPTH) return [...path, name];
    this.#note(path, 'value', name === undefined ? COMPUTED : inherited(name));
    return undefined;
  }

  /** `node` is an expression that may give the value at `path`. */
  #follow(node: Node, path: string[]): void {
    const parent = this.syntax.parent(node) as Node;
    const isRecord = path.length === 0;
    if (parent.type === 'MemberExpression' && parent.object === node) this.#member(parent, path);
    else if (parent.type === 'VariableDeclarator' && parent.init === node) {
      if (isRecord && parent.id.type === 'Identifier') this.#note(path, 'value', 'gives the record another name');
      else this.bind(parent.id, path, this.syntax.parent(parent) as Node);
    } else if (isRecord) this.#note(path, this.#isTested(node, parent) ? 'presence' : 'value', wholeUse(parent));
    else if (this.#isTested(node, parent)) this.#note(path, 'presence');
    else if (['ChainExpression', 'LogicalExpression', 'ConditionalExpression'].includes(parent.type)) {
      this.#note(path, 'presence');
      this.#follow(parent, path);
    } else this.#note(path, 'value');
  }

  #member(member: MemberExpression, path: string[]): void {
    // A method gets its object as `this`.
    if (isCalled(this.syntax, member)) {
      this.#note(path, 'value', 'calls a method of the record');
      return;
    }
    const inner = this.#into(path, staticName(member.property, member.computed));
    if (isWritten(this.syntax, member)) this.#note((inner ?? path).slice(0, 1), 'write');
    else if (inner) this.#follow(member, inner);
  }

  /** Whether `parent` gives the same result for any two objects in the place of `node`. */
  #isTested(node: Node, parent: Node): boolean {
    switch (parent.type) {
      case 'IfStatement':
      case 'ConditionalExpression':
      case 'WhileStatement':
      case 'DoWhileStatement':
      case 'ForStatement':
        return parent.test === node;
      case 'UnaryExpression':
        return parent.operator === '!' || parent.operator === 'typeof';
      case 'LogicalExpression':
        // The left side is the result only when it is falsy, and then it is no object.
        return parent.operator === '&&' && parent.left === node;
      case 'BinaryExpression':
        return /^[=!]==?$/.test(parent.operator) && this.#isNullish(parent.left === node ? parent.right : parent.left);
      default:
        return false;
    }
  }

  #isNullish(node: Node): boolean {
    if (node.type === 'Literal') return node.raw === 'null';
    if (node.type === 'UnaryExpression') return node.operator === 'void';
    return node.type === 'Identifier' && node.name === 'undefined' && this.syntax.isFree(node);
  }

  #note(path: string[], need: Access['need'], why = UNKNOWN_USE): void {
    this.accesses.push({ path, need, ...(path.length === 0 && { why }) });
  }
}

const UNKNOWN_USE = 'uses the record as a whole';

function wholeUse(parent: Node): string {
  switch (parent.type) {
    case 'SpreadElement':
      return 'spreads the record';
    case 'CallExpression':
    case 'NewExpression':
      return 'passes the record to another function';
    case 'ReturnStatement':
    case 'ArrowFunctionExpression':
    case 'YieldExpression':
    case 'ArrayExpression':
    case 'Property':
      return 'passes the record on';
    default:
      return UNKNOWN_USE;
  }
}
