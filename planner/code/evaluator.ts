import type {
  AssignmentExpression,
  ClassExpression,
  Function as FunctionNode,
  Identifier,
  MemberExpression,
  Node,
  ObjectExpression,
} from 'estree';
import { Calls } from './calls.js';
import type { Frame } from './frame.js';
import { ANY_KEY, type Key } from './heap.js';
import { isFunction } from './syntax.js';
import type { Site, Trace } from './trace.js';
import { Captured, Fresh, type Value } from './values.js';

/** Goes through a frame's code once, taking every branch, and works out what each expression may be. */
export class Evaluator {
  constructor(
    readonly trace: Trace,
    readonly frame: Frame,
  ) {}

  /** Gives a function's parameters their arguments. */
  pass({ params }: FunctionNode, args: readonly Value[][]): void {
    for (const [at, param] of params.entries()) {
      if (param.type === 'RestElement') this.#assign(param.argument, this.listOf(param, args.slice(at).flat()));
      else this.#assign(param, args[at] ?? []);
    }
  }

  run(node: FunctionNode, args: readonly Value[][], withBody = true): void {
    this.pass(node, args);
    if (!withBody) return;
    const result = this.evaluate(node.body);
    if (node.body.type !== 'BlockStatement') this.trace.add(this.frame.at(node), result);
  }

  /** Runs a captured class's field initialisers and its constructor. */
  construct(node: ClassExpression, args: readonly Value[][], withBody: boolean): void {
    let hasConstructor = false;
    for (const member of node.body.body) {
      if (member.type === 'PropertyDefinition' && !member.static && member.value && withBody) {
        this.#store([...this.frame.self], this.keyOf(member.key, member.computed), this.evaluate(member.value));
      } else if (member.type === 'MethodDefinition' && member.kind === 'constructor') {
        hasConstructor = true;
        this.run(member.value, args, withBody);
      }
    }
    if (!hasConstructor && node.superClass) new Calls(this, node).callSuper(args);
  }

  evaluate(node: Node | null | undefined): Value[] {
    if (!node) return [];
    const { frame, trace } = this;
    switch (node.type) {
      case 'Literal':
        return [];
      case 'Identifier':
        return this.#used(node, this.#variable(node));
      case 'ThisExpression':
      case 'Super':
        return this.#used(node, [...frame.thisAt(node)]);
      case 'MemberExpression':
        return this.#used(node, this.member(node, this.evaluate(node.object)));
      case 'ChainExpression':
        return this.evaluate(node.expression);
      case 'AwaitExpression':
        return this.evaluate(node.argument);
      case 'SequenceExpression':
        return node.expressions.map((it) => this.evaluate(it)).at(-1) ?? [];
      case 'LogicalExpression': {
        const [left, right] = [this.evaluate(node.left), this.evaluate(node.right)];
        return node.operator === '&&' ? right : [...left, ...right];
      }
      case 'ConditionalExpression':
        this.evaluate(node.test);
        return [...this.#result(node.consequent), ...this.#result(node.alternate)];
      case 'ReturnStatement':
        trace.add(frame.at(frame.syntax.enclosing(node, isFunction) as Node), this.#result(node.argument));
        return [];
      case 'ArrayExpression': {
        const hasSpread = node.elements.some((it) => it?.type === 'SpreadElement');
        const array = frame.objectAt(node);
        for (const [at, it] of node.elements.entries()) {
          trace.add(array.property(hasSpread ? ANY_KEY : String(at)), this.evaluate(it));
        }
        return [array];
      }
      case 'SpreadElement':
        return this.elementsOf(node, this.evaluate(node.argument));
      case 'ObjectExpression':
        return this.#object(node);
      case 'FunctionDeclaration':
      case 'FunctionExpression':
      case 'ArrowFunctionExpression': {
        // Whoever gets an inner function may call it, so its body always counts.
        const closure = [frame.closureAt(node as FunctionNode)];
        if ('id' in node && node.id) trace.add(frame.at(node.id), closure);
        this.run(node as FunctionNode, []);
        return closure;
      }
      case 'CallExpression':
      case 'NewExpression':
      case 'TaggedTemplateExpression':
        return new Calls(this, node).evaluate(node);
      case 'VariableDeclarator':
        this.#assign(node.id, this.evaluate(node.init));
        return [];
      case 'AssignmentExpression':
        return this.#assignment(node);
      case 'UpdateExpression':
        this.#assign(node.argument, []);
        return [];
      case 'UnaryExpression':
        if (node.operator === 'delete') this.#assign(node.argument, []);
        else this.evaluate(node.argument);
        return [];
      case 'ForInStatement':
      case 'ForOfStatement': {
        const whole = this.evaluate(node.right);
        const target = node.left.type === 'VariableDeclaration' ? node.left.declarations[0].id : node.left;
        this.#assign(target, node.type === 'ForOfStatement' ? this.elementsOf(node, whole) : []);
        return this.evaluate(node.body);
      }
      default:
        for (const child of frame.syntax.children(node)) this.evaluate(child);
        return [];
    }
  }

  member(node: MemberExpression, objects: readonly Value[]): Value[] {
    const key = this.keyOf(node.property, node.computed);
    if (node.object.type === 'Super') return this.trace.overridden(objects, key, this.siteOf(node));
    return this.trace.member(objects, key, this.siteOf(node));
  }

  keyOf(key: Node, isComputed: boolean): Key {
    if (key.type === 'Literal') return String(key.value);
    if (key.type === 'PrivateIdentifier') return `#${key.name}`;
    if (key.type === 'Identifier' && !isComputed) return key.name;
    this.evaluate(key);
    return this.isFree(key) ? this.trace.keyIn(this.frame, key.name) : ANY_KEY;
  }

  /** A fresh array of these values. */
  listOf(node: Node, values: readonly Value[]): Value[] {
    const list = this.frame.objectAt(node);
    this.trace.add(list.property(), values);
    return [list];
  }

  /** What iterating gives. For a map that is pairs, which are fresh. */
  elementsOf(node: Node, collections: readonly Value[]): Value[] {
    return collections.flatMap((it) => {
      const entries = this.trace.member([it], ANY_KEY, this.siteOf(node));
      return it instanceof Captured && it.object instanceof Map ? this.listOf(node, entries) : entries;
    });
  }

  siteOf(node: Node): Site {
    return { frame: this.frame, node };
  }

  isFree(node: Node): node is Identifier {
    return node.type === 'Identifier' && this.frame.syntax.reference(node)?.resolved === null;
  }

  #variable(name: Identifier): Value[] {
    const { frame, trace } = this;
    const reference = frame.syntax.reference(name);
    if (!reference) return [];
    const variable = reference.resolved;
    if (!variable) return trace.variable(frame, name.name);
    const isOwnName = variable.defs.some((it) => it.node === frame.syntax.root && it.type !== 'Parameter');
    return isOwnName ? trace.capture(frame.fn, name.name, frame) : frame.read(variable, name);
  }

  /** An object that is used for more than one property, as when it is printed or returned, is read as a whole. */
  #used(node: Node, values: Value[]): Value[] {
    const parent = this.frame.syntax.parent(node);
    if (parent?.type === 'MemberExpression' && parent.object === node) return values;
    if (parent?.type === 'NewExpression' && parent.callee === node) return values;
    for (const it of values) if (it instanceof Captured) this.trace.effects.read(it, ANY_KEY);
    return values;
  }

  /** A deep copy hands back its argument only when `typeof` has shown it to be no object, so that is left out. */
  #result(node: Node | null | undefined): Value[] {
    const values = this.evaluate(node);
    const { syntax } = this.frame;
    const uses = node?.type === 'Identifier' ? (syntax.reference(node)?.resolved?.references ?? []) : [];
    const parents = uses.map((use) => syntax.parent(use.identifier as Node));
    const isTested = parents.some((it) => it?.type === 'UnaryExpression' && it.operator === 'typeof');
    return isTested ? values.filter((it) => !(it instanceof Captured) || typeof it.object === 'function') : values;
  }

  #object(node: ObjectExpression): Value[] {
    const object = this.frame.objectAt(node);
    for (const it of node.properties) {
      if (it.type === 'SpreadElement') this.trace.add(object.copied, this.evaluate(it.argument));
      else this.#store([object], this.keyOf(it.key, it.computed), this.evaluate(it.value));
    }
    return [object];
  }

  #assignment({ left, operator, right }: AssignmentExpression): Value[] {
    const values = this.evaluate(right);
    const mayKeep = ['??=', '||=', '&&='].includes(operator);
    const kept = mayKeep ? this.evaluate(left) : [];
    const given = mayKeep || operator === '=' ? values : [];
    this.#assign(left, given);
    return [...kept, ...given];
  }

  #assign(target: Node | null, values: readonly Value[]): void {
    const { frame, trace } = this;
    switch (target?.type) {
      case 'Identifier':
        if (this.isFree(target)) trace.changeVariable(frame, target.name);
        else trace.add(frame.at(target), values);
        break;
      case 'MemberExpression':
        this.#store(this.evaluate(target.object), this.keyOf(target.property, target.computed), values);
        break;
      case 'ChainExpression':
        this.#assign(target.expression, values);
        break;
      case 'AssignmentPattern':
        this.#assign(target.left, [...values, ...this.evaluate(target.right)]);
        break;
      case 'RestElement':
        trace.add(frame.objectAt(target).copied, values);
        this.#assign(target.argument, [frame.objectAt(target)]);
        break;
      case 'ArrayPattern':
        for (const [at, it] of target.elements.entries()) {
          this.#assign(it, it?.type === 'RestElement' ? values : trace.member(values, String(at), this.siteOf(target)));
        }
        break;
      case 'ObjectPattern':
        for (const it of target.properties) {
          if (it.type === 'RestElement') this.#assign(it, values);
          else this.#assign(it.value, trace.member(values, this.keyOf(it.key, it.computed), this.siteOf(it)));
        }
    }
  }

  /** What goes under a computed key of a fresh object is forgotten, or every deep merge would seem to change its input. */
  #store(objects: readonly Value[], key: Key, values: readonly Value[]): void {
    this.trace.change(objects, key, this.frame);
    if (key === ANY_KEY) return;
    for (const it of objects) if (it instanceof Fresh) this.trace.add(it.property(key), values);
  }
}
