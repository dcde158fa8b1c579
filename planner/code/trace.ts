import { types } from 'node:util';
import type { CallExpression, Node } from 'estree';
import { type Budget, COST, OutOfBudget } from './budget.js';
import { isChangingMethod, NAMESPACE } from './captures.js';
import type { Effects } from './effects.js';
import { Frame } from './frame.js';
import { ANY_KEY, entriesOf, isNative, isObject, type Key, MAX_VALUES, propertiesNamed, sourceOf } from './heap.js';
import { type Inspector, valueIn } from './inspector.js';
import { remembered } from './remembered.js';
import { classSyntaxOf, syntaxOf, type UserFunction } from './syntax.js';
import { type Args, Captured, Closure, Fresh, type Value } from './values.js';

/** Where in the code something happens. */
export interface Site {
  frame: Frame;
  node: Node;
}

/** What the traces of all the steps share. */
export interface Tools {
  inspector: Inspector;
  budget: Budget;
  isOwn(fn: UserFunction): boolean;
}

/** How many calls deep the first pass goes, and how deep any may go. Each pass goes twice as deep as the one before. */
const FIRST_DEPTH = 4;
const MAX_DEPTH = 64;

/** Taken to be the language's own, so that a function that uses nothing else costs no look into its closure. */
const STANDARD =
  /^(undefined|NaN|Infinity|console|Math|Number|String|Boolean|BigInt|JSON|Object|Reflect|Atomics|Array|Date|Map|Set|RegExp|Promise|Error|parseInt|parseFloat|isNaN|isFinite)$/;
/** The getter that a bundler puts in place of an export, like `() => from[key]`. It only hands on a value. */
const EXPORT_GETTER = /^\(\) => [\w$[\]]+$/;
const isNamespace = (name: string) => NAMESPACE.test(name) || /^(exports|module|\w+_exports)\d*$/.test(name);

/**
 * Follows one step's functions into the user's helpers, without running any of them. It starts from the values that
 * the loaded functions really close over, so it does not matter how a helper was imported, or what made it.
 *
 * The code is read in passes until no variable gains a value. That ends, because there is one frame for each place of
 * call and function called, and a variable holds at most `MAX_VALUES`. Early passes are shallow, so that state near
 * the step is found even if the budget runs out further down.
 */
export class Trace {
  readonly #captured = new Map<object, Captured>();
  readonly #entries = new Map<object, PropertyDescriptor[]>();
  readonly #frames = new Map<Node | undefined, Map<UserFunction, Frame | undefined>>();
  /** The frames that this pass has reached only below its depth. */
  readonly #tooDeep = new Set<Frame>();
  #callsLeft = 0;
  #pass = 0;
  #hasGrown = false;

  constructor(
    readonly tools: Tools,
    /** Takes what is found, and keeps it if the trace throws. */
    readonly effects: Effects,
    /** Goes through a frame's code once. */
    private readonly evaluate: (frame: Frame) => void,
  ) {}

  follow(functions: readonly UserFunction[]): void {
    const callees = functions.map((fn) => new Captured(fn, 'this', []));
    for (let depth = FIRST_DEPTH; ; depth = Math.min(2 * depth, MAX_DEPTH)) {
      this.#hasGrown = false;
      this.#tooDeep.clear();
      this.#callsLeft = depth;
      this.#pass++;
      for (const callee of callees) this.#callCaptured(callee, [], [], undefined);
      if (this.#hasGrown) continue;
      if (this.#tooDeep.size === 0) return;
      if (depth === MAX_DEPTH) throw new OutOfBudget();
    }
  }

  add(to: Set<Value>, values: Iterable<Value>): void {
    for (const value of values) {
      this.tools.budget.spend(COST.value);
      if (to.has(value) || to.size >= MAX_VALUES) continue;
      to.add(value);
      this.#hasGrown = true;
    }
  }

  /** A fresh array of these values. */
  listOf({ frame, node }: Site, values: readonly Value[]): Value[] {
    const list = frame.objectAt(node);
    this.add(list.property(), values);
    return [list];
  }

  /** What iterating gives. For a map that is pairs, which are fresh. */
  elementsOf(site: Site, collections: readonly Value[]): Value[] {
    return collections.flatMap((it) => {
      const entries = this.member([it], ANY_KEY, site);
      return it instanceof Captured && types.isMap(it.object) ? this.listOf(site, entries) : entries;
    });
  }

  /** A variable from outside the frame's function. */
  variable(frame: Frame, name: string): Value[] {
    if (STANDARD.test(name)) return [];
    const scope = this.#scopeOf(frame, name);
    if (!scope) return this.capture(Object.getOwnPropertyDescriptor(globalThis, name)?.value, name, frame);
    this.effects.readVariable(scope, name);
    // The bundler's own name for a CommonJS module would mean nothing in a warning.
    const isModule = name === 'from' && EXPORT_GETTER.test(sourceOf(frame.fn));
    return this.capture(valueIn(scope, name), isModule ? 'exports' : name, frame);
  }

  /** The property that a captured variable names, as in `table[key]`. */
  keyIn(frame: Frame, name: string): Key {
    const value = valueIn(this.#scopeOf(frame, name), name);
    return typeof value === 'string' ? value : ANY_KEY;
  }

  capture(value: unknown, name: string, frame: Frame, owner?: Captured): Captured[] {
    if (!isObject(value)) return [];
    return [remembered(this.#captured, value, () => new Captured(value, name, frame.helpers, owner))];
  }

  /** What a property of these objects may hold. With `ANY_KEY`, that is any of their entries. */
  member(objects: Iterable<Value>, key: Key, site: Site): Value[] {
    const { node } = site;
    if (node.type === 'MemberExpression' && node.object.type === 'Super') return this.#overridden(objects, key, site);
    const found = new Set<Value>();
    const holders = new Set(objects);
    for (const holder of holders) {
      if (found.size >= MAX_VALUES) break;
      let values: Iterable<Value> = [];
      if (holder instanceof Captured) values = this.#memberOf(holder, key, holder, site);
      else if (holder instanceof Closure) continue;
      else if (key !== ANY_KEY && holder.properties.has(key)) values = holder.property(key);
      else {
        for (const original of holder.copied) holders.add(original);
        if (key === ANY_KEY) values = [...holder.properties.values()].flatMap((it) => [...it]);
        else if (holder.prototype) values = this.#memberOf(holder.prototype, key, holder, site);
        else if (isIndex(key)) values = holder.properties.get(ANY_KEY) ?? [];
      }
      const entries = [...values];
      this.tools.budget.spend((1 + entries.length) * COST.value);
      for (const value of entries) found.add(value);
    }
    return [...found];
  }

  /** What `super.key` may be: the methods of that name that the nearest one overrides. */
  #overridden(objects: Iterable<Value>, key: Key, { frame }: Site): Value[] {
    return [...objects].flatMap((it) => {
      const holder = it instanceof Fresh ? it.prototype : it;
      if (!(holder instanceof Captured) || key === ANY_KEY) return [];
      const methods = propertiesNamed(holder.object, key, this.tools.inspector).map((property) => property.value);
      return this.capture(methods[methods.indexOf(frame.fn) + 1], `super.${key}`, frame);
    });
  }

  changeVariable(frame: Frame, name: string): void {
    const change = { variable: name, helpers: [...frame.helpers] };
    const scope = this.#scopeOf(frame, name);
    if (scope) this.effects.changeVariable(scope, change);
    else this.change(this.capture(globalThis, 'globalThis', frame), name, frame);
  }

  /** Notes a change to each of these objects that is captured. */
  change(objects: Iterable<Value>, key: Key, frame: Frame): void {
    for (const it of objects) {
      // `pattern.lastIndex = 0` is how code makes sure that a regular expression keeps no state.
      if (!(it instanceof Captured) || (key === 'lastIndex' && types.isRegExp(it.object))) continue;
      this.tools.budget.spend(1);
      // In `state().count++` the step makes the change itself, and the helper is the one that handed out the object.
      const helpers = [...(frame.helpers.length > 0 ? frame.helpers : it.helpers)];
      this.effects.change(it, key, { variable: pathTo(it, key), helpers });
    }
  }

  /** Notes the change that a method which is not the user's makes to its object, as `push` does. */
  changeByMethod(receiver: Value, methods: readonly Value[], name: string, call: CallExpression, frame: Frame): void {
    if (!isChangingMethod(name, call.arguments.length)) return;
    // A library's `add` may give a new number, and its `delete` may call a server. Neither would go unused.
    const isUnused = frame.syntax.parent(call)?.type === 'ExpressionStatement';
    const changes = (it: Value) => it instanceof Captured && (isUnused || isNative(it.object));
    if (methods.some(changes)) this.change([receiver], ANY_KEY, frame);
  }

  /** What a call may return; undefined when there is none of the user's code to follow. */
  call(callee: Value, self: readonly Value[], args: Args, site: Site): Value[] | undefined {
    this.tools.budget.spend(1);
    if (callee instanceof Captured) return this.#callCaptured(callee, self, args, site);
    if (callee instanceof Fresh) return undefined;
    this.#give(callee, self, args);
    return [...callee.results];
  }

  #give(closure: Closure, self: readonly Value[], args: Args): void {
    this.add(closure.self, self);
    for (const [at, values] of args.entries()) {
      closure.args[at] ??= new Set();
      this.add(closure.args[at], values);
    }
  }

  #callCaptured(callee: Captured, self: readonly Value[], args: Args, site?: Site): Value[] | undefined {
    const fn = callee.object as UserFunction;
    if (typeof fn !== 'function' || types.isProxy(fn)) return undefined;
    if (isNative(fn)) return this.#callBound(callee, args, site);
    const frames = remembered(this.#frames, site?.node, () => new Map());
    const frame = remembered(frames, fn, () => this.#newFrame(callee, site));
    if (!frame) return undefined;
    const { root } = frame.syntax;
    // V8 does not show an arrow function's `this`. It is most likely the object that holds the function.
    const isLost = root.type === 'ArrowFunctionExpression' && self.length === 0;
    const closure = frame.closureAt(root);
    this.#give(closure, isLost ? [callee.owner ?? callee] : self, args);
    if (frame.pass < this.#pass) this.#enter(frame);
    return [...closure.results];
  }

  #enter(frame: Frame): void {
    if (this.#callsLeft === 0) {
      this.#tooDeep.add(frame);
      return;
    }
    this.#tooDeep.delete(frame);
    frame.pass = this.#pass;
    this.#callsLeft--;
    this.evaluate(frame);
    this.#callsLeft++;
  }

  #callBound({ object, name }: Captured, args: Args, site?: Site): Value[] | undefined {
    const fn = object as UserFunction;
    // A built-in function has its name in its text, and a bound one has none.
    const bound = sourceOf(fn).startsWith('function ()') ? this.tools.inspector.internalsOf(fn).bound : undefined;
    if (!bound) return undefined;
    const held = (value: unknown, as: string) =>
      isObject(value) ? [remembered(this.#captured, value, () => new Captured(value, as, []))] : [];
    const [target] = held(bound.target, site ? name : bound.target.name);
    const self = held(bound.self, 'this');
    if (isNative(bound.target) && isChangingMethod(bound.target.name, 0)) {
      for (const it of self) this.effects.change(it, ANY_KEY, { variable: it.name, helpers: [target.name] });
    }
    const given = bound.args.map((value, at) => held(value, `arguments[${at}]`));
    return this.#callCaptured(target, self, [...given, ...args], site);
  }

  #newFrame({ object, name }: Captured, site?: Site): Frame | undefined {
    const fn = object as UserFunction;
    const source = sourceOf(fn);
    const isStepFunction = !site && name === 'this';
    const isHelper = !isStepFunction && this.tools.isOwn(fn);
    if (!isStepFunction && !isHelper && !EXPORT_GETTER.test(source)) return undefined;
    if (isHelper) this.tools.budget.spendOnce(fn, source.length * COST.sourceCharacter);
    const syntax = /^class\b(?!\s*\()/.test(source) ? classSyntaxOf(fn) : syntaxOf(fn);
    if (!syntax) throw new Error(`the text of \`${name}\` could not be parsed`);
    const before = site?.frame.helpers ?? [];
    const isNamed = isHelper && !before.includes(name);
    return new Frame(fn, syntax, isNamed ? [...before, name] : before);
  }

  /** `receiver` is what a getter has as `this`. */
  #memberOf(holder: Captured, key: Key, receiver: Value, site: Site): Value[] {
    const { object } = holder;
    this.tools.budget.spend(1);
    this.effects.read(holder, key);
    const properties =
      key === ANY_KEY
        ? remembered(this.#entries, object, () => this.#entriesOf(object))
        : propertiesNamed(object, key, this.tools.inspector).slice(0, 1);
    const name = pathTo(holder, key);
    return properties.flatMap(({ value, get }) => {
      if (!get) return this.capture(value, name, site.frame, holder);
      return this.call(this.capture(get, name, site.frame)[0], [receiver], [], site) ?? [];
    });
  }

  #entriesOf(object: object): PropertyDescriptor[] {
    const entries = entriesOf(object);
    this.tools.budget.spend(entries.length * COST.value);
    return entries.filter((it) => it.get || isObject(it.value));
  }

  #scopeOf({ fn }: Frame, name: string): Record<string, unknown> | undefined {
    return this.tools.inspector.internalsOf(fn).scopes.find((scope) => name in scope);
  }
}

const isIndex = (key: string) => /^\d+$/.test(key);

function pathTo({ name }: Captured, key: Key): string {
  if (key === ANY_KEY || key === 'prototype' || (key === 'default' && isNamespace(name))) return name;
  if (isNamespace(name)) return key;
  return isIndex(key) ? `${name}[${key}]` : `${name}.${key}`;
}
