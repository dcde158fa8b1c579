import type {
  AssignmentExpression,
  CallExpression,
  ClassExpression,
  Function as FunctionNode,
  Identifier,
  Node,
  ObjectExpression,
} from 'estree';
import { COST } from './budget.js';
import { Calls } from './calls.js';
import type { Effects } from './effects.js';
import type { Frame } from './frame.js';
import { ANY_KEY, type Key } from './heap.js';
import { isFunction, type UserFunction } from './syntax.js';
import { type Site, type Tools, Trace } from './trace.js';
import { type Args, Captured, Fresh, type Value } from './values.js';

/** Adds to `effects` what these functions and their helpers read and change. Throws if it cannot finish. */
export function traceFunctions(functions: readonly UserFunction[], effects: Effects, tools: Tools): void {
  const trace: Trace = new Trace(tools, effects, (frame) => new Evaluator(trace, frame).run());
  trace.follow(functions);
}

/** Goes through a frame's code once, taking every branch, and works out what each expression may be. */
class Evaluator {
  constructor(
    readonly trace: Trace,
    readonly frame: Frame,
  ) {}

  run(): void {
    const { root } = this.frame.syntax;
    if (root.type === 'ClassExpression') this.#construct(root);
    else this.#runFunction(root as FunctionNode, this.#argsOf(root));
  }

  #argsOf(node: Node): Args {
    return this.frame.closureAt(node).args.map((values) => [...values]);
  }

  #runFunction(node: FunctionNode, args: Args): void {
    for (const [at, param] of node.params.entries()) {
      if (param.type !== 'RestElement') this.#assign(param, args[at] ?? []);
      else this.#assign(param.argument, this.trace.listOf(this.siteOf(param), args.slice(at).flat()));
    }
    const result = this.evaluate(node.body);
    if (node.body.type !== 'BlockStatement') this.trace.add(this.frame.closureAt(node).results, result);
  }

  /** Runs a captured class's field initialisers and its constructor. */
  #construct(node: ClassExpression): void {
    let hasConstructor = false;
    for (const member of node.body.body) {
      if (member.type === 'PropertyDefinition' && !member.static && member.value) {
        this.#store([...this.frame.self], this.keyOf(member.key, member.computed), this.evaluate(member.value));
      } else if (member.type === 'MethodDefinition' && member.kind === 'constructor') {
        hasConstructor = true;
        this.#runFunction(member.value, this.#argsOf(node));
      }
    }
    if (!hasConstructor && node.superClass) new Calls(this.trace, this.siteOf(node)).callSuper(this.#argsOf(node));
  }

  evaluate(node: Node | null | undefined): Value[] {
    if (!node) return [];
    const { frame, trace } = this;
    trace.tools.budget.spend(1);
    switch (node.type) {
      case 'Literal':
        return [];
      case 'Identifier':
        return this.#used(node, this.#variable(node));
      case 'ThisExpression':
      case 'Super':
        return this.#used(node, [...frame.thisAt(node)]);
      case 'MemberExpression': {
        const objects = this.evaluate(node.object);
        return this.#used(node, trace.member(objects, this.keyOf(node.property, node.computed), this.siteOf(node)));
      }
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
        trace.add(
          frame.closureAt(frame.syntax.enclosing(node, isFunction) as Node).results,
          this.#result(node.argument),
        );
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
        return trace.elementsOf(this.siteOf(node), this.evaluate(node.argument));
      case 'ObjectExpression':
        return this.#object(node);
      case 'FunctionDeclaration':
      case 'FunctionExpression':
      case 'ArrowFunctionExpression': {
        // Whoever gets an inner function may call it, so its body always counts.
        const closure = [frame.closureAt(node)];
        if ('id' in node && node.id) trace.add(frame.at(node.id), closure);
        this.#runFunction(node as FunctionNode, this.#argsOf(node));
        return closure;
      }
      case 'CallExpression':
      case 'NewExpression':
        return this.#call(node);
      case 'TaggedTemplateExpression': {
        const args = node.quasi.expressions.map((it) => this.evaluate(it));
        return new Calls(trace, this.siteOf(node)).call(this.evaluate(node.tag), [], [[], ...args]);
      }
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
        this.#assign(target, node.type === 'ForOfStatement' ? trace.elementsOf(this.siteOf(node), whole) : []);
        return this.evaluate(node.body);
      }
      default:
        for (const child of frame.syntax.children(node)) this.evaluate(child);
        return [];
    }
  }

  #call(call: CallExpression): Value[] {
    const { callee } = call;
    const calls = new Calls(this.trace, this.siteOf(call));
    const args = call.arguments.map((it) => this.evaluate(it));
    if (call.type === 'NewExpression') return calls.construct(this.evaluate(callee), args);
    if (callee.type === 'Super') return calls.callSuper(args);
    if (callee.type !== 'MemberExpression') return calls.call(this.evaluate(callee), [], args);
    return (
      calls.callStandard(callee, args) ??
      calls.callMethod(callee, this.evaluate(callee.object), this.keyOf(callee.property, callee.computed), args)
    );
  }

  keyOf(key: Node, isComputed: boolean): Key {
    if (key.type === 'Literal') return String(key.value);
    if (key.type === 'PrivateIdentifier') return `#${key.name}`;
    if (key.type === 'Identifier' && !isComputed) return key.name;
    this.evaluate(key);
    return key.type === 'Identifier' && this.frame.syntax.isFree(key)
      ? this.trace.keyIn(this.frame, key.name)
      : ANY_KEY;
  }

  siteOf(node: Node): Site {
    return { frame: this.frame, node };
  }

  #variable(name: Identifier): Value[] {
    const { frame, trace } = this;
    const reference = frame.syntax.reference(name);
    if (!reference) return [];
    const variable = reference.resolved;
    if (!variable) return trace.variable(frame, name.name);
    trace.tools.budget.spend(variable.references.length * COST.value);
    return frame.syntax.isOwnName(name) ? trace.capture(frame.fn, name.name, frame) : frame.read(variable, name);
  }

  /** An object that is used for more than one property, as when it is printed or returned, is read as a whole. */
  #used(node: Node, values: Value[]): Value[] {
    this.trace.tools.budget.spend(values.length * COST.value);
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
        if (frame.syntax.isFree(target)) trace.changeVariable(frame, target.name);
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
