import type { CallExpression, Identifier, MemberExpression } from 'estree';
import { CHANGES_FIRST_ARGUMENT, isChangingMethod } from './captures.js';
import { ANY_KEY, type Key } from './heap.js';
import { staticName } from './syntax.js';
import type { Site, Trace } from './trace.js';
import { type Args, Captured, type Value } from './values.js';

/** Methods that give one entry of their object, and those that give a new collection of the same entries. */
const GIVES_ENTRY = new Set<Key>(['get', 'at', 'find', 'findLast', 'pop', 'shift']);
const GIVES_COPY = new Set<Key>(['values', 'filter', 'slice', 'concat', 'sort', 'reverse', 'toSorted', 'toReversed']);

/** One call. The user's own functions are followed. Of any other, only what the built-in of that name does is assumed. */
export class Calls {
  readonly #trace: Trace;
  readonly #site: Site;

  constructor(trace: Trace, site: Site) {
    this.#trace = trace;
    this.#site = site;
  }

  callSuper(args: Args): Value[] {
    const { frame } = this.#site;
    const base = Object.getPrototypeOf(frame.fn);
    return this.call(this.#trace.capture(base, base.name, frame), [...frame.self], args);
  }

  call(callees: readonly Value[], self: readonly Value[], args: Args): Value[] {
    const results = callees.map((callee) => this.#trace.call(callee, self, args, this.#site));
    if (results.length === 0 || results.includes(undefined)) this.#callBack(args, []);
    return results.flatMap((result) => result ?? []);
  }

  /** Code that is not followed is taken to call every function that it is handed, as `map` does. */
  #callBack(args: Args, given: Args): Value[] {
    return args.flat().flatMap((it) => this.#trace.call(it, [], given, this.#site) ?? []);
  }

  construct(classes: readonly Value[], args: Args): Value[] {
    const instance = this.#site.frame.objectAt(this.#site.node);
    const [prototype] = this.#trace.member(classes, 'prototype', this.#site);
    if (prototype instanceof Captured) instance.prototype ??= prototype;
    return [instance, ...this.call(classes, [instance], args)];
  }

  /** The static functions of `Object` and its like that change their argument or hand on its entries. */
  callStandard({ object, property, computed }: MemberExpression, args: Args): Value[] | undefined {
    const site = this.#site;
    const { frame } = site;
    const [first = []] = args;
    const method = staticName(property, computed);
    if (object.type === 'MemberExpression' && (method === 'call' || method === 'apply')) {
      const isOfPrototype = object.object.type === 'MemberExpression' && frame.syntax.isFree(object.object.object);
      const borrowed = staticName(object.property, object.computed) ?? '';
      if (isOfPrototype && isChangingMethod(borrowed, 0)) this.#trace.change(first, ANY_KEY, frame);
    }
    if (!frame.syntax.isFree(object)) return undefined;
    const name = `${(object as Identifier).name}.${method}`;
    if (CHANGES_FIRST_ARGUMENT.test(name)) {
      this.#trace.change(first, ANY_KEY, frame);
      return first;
    }
    if (name === 'Object.entries') return this.#pairsOf(this.#entriesOf(first));
    if (name === 'Object.values') return this.#trace.listOf(site, this.#entriesOf(first));
    if (name === 'Array.from' && args.length === 1)
      return this.#trace.listOf(site, this.#trace.elementsOf({ frame, node: object }, first));
    return undefined;
  }

  callMethod(callee: MemberExpression, receivers: readonly Value[], key: Key, args: Args): Value[] {
    const call = this.#site.node as CallExpression;
    const results: Value[] = [];
    const unfollowed: Value[] = [];
    for (const receiver of receivers) {
      const methods = this.#trace.member([receiver], key, { frame: this.#site.frame, node: callee });
      const followed = methods.map((method) => this.#trace.call(method, [receiver], args, this.#site));
      results.push(...followed.flatMap((result) => result ?? []));
      if (followed.some((result) => result !== undefined)) continue;
      unfollowed.push(receiver);
      if (key !== ANY_KEY) this.#trace.changeByMethod(receiver, methods, key, call, this.#site.frame);
    }
    const isAllFollowed = receivers.length > 0 && unfollowed.length === 0;
    return isAllFollowed ? results : [...results, ...this.#callBuiltIn(unfollowed, key, args)];
  }

  #callBuiltIn(receivers: readonly Value[], method: Key, args: Args): Value[] {
    const { node, frame } = this.#site;
    const [first = [], second = []] = args;
    if (method === 'call' || method === 'bind') {
      const results = this.call(receivers, first, args.slice(1));
      return method === 'call' ? results : [];
    }
    if (method === 'apply') return this.call(receivers, first, [this.#entriesOf(second)]);

    for (const it of receivers) if (it instanceof Captured) this.#trace.effects.read(it, ANY_KEY);
    // Only collections are looked into. A library's client or schema may hold a great deal, and none of it is the user's.
    const entries = this.#entriesOf(receivers.filter((it) => !(it instanceof Captured) || isCollection(it.object)));
    if (method === 'reduce' || method === 'reduceRight') {
      const total = frame.at(node);
      this.#trace.add(total, second);
      this.#trace.add(total, this.#callBack([first], [[...total], entries]));
      return [...total];
    }
    const results = this.#callBack(args, [entries]);
    if (method === 'map') return this.#trace.listOf(this.#site, results);
    if (method === 'entries') return this.#pairsOf(entries);
    if (GIVES_COPY.has(method)) return this.#trace.listOf(this.#site, entries);
    return GIVES_ENTRY.has(method) ? entries : [];
  }

  #entriesOf(objects: readonly Value[]): Value[] {
    return this.#trace.member(objects, ANY_KEY, this.#site);
  }

  #pairsOf(entries: readonly Value[]): Value[] {
    const { frame, node } = this.#site;
    return this.#trace.listOf(
      this.#site,
      this.#trace.listOf({ frame, node: (node as CallExpression).callee }, entries),
    );
  }
}

const isCollection = (object: object) => Array.isArray(object) || object instanceof Map || object instanceof Set;
