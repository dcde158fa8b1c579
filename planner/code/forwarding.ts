import type { Variable } from 'eslint-scope';
import type { Identifier, Node, ObjectExpression, ObjectPattern } from 'estree';
import { CHANGES_FIRST_ARGUMENT } from './captures.js';
import type { OutputFinder, Outputs } from './outputs.js';
import { isWritten } from './places.js';
import { type Syntax, staticName, syntaxOf, type UserFunction } from './syntax.js';

/** Where a function finds a field and puts its outputs. */
export interface Signature {
  /** The position of the parameter that is the record. */
  record?: number;
  /** The position of the parameter whose `key` has the field too. */
  context?: number;
  outputs: OutputFinder;
}

/** Whether the function's text shows that each of its outputs has the field as it came. False when unsure. */
export function forwardsField(fn: UserFunction, signature: Signature, field: string): boolean {
  const syntax = syntaxOf(fn);
  if (!syntax || syntax.root.params.some((param) => param.type === 'RestElement')) return false;
  const outputs = signature.outputs(syntax);
  const tracer = new FieldTracer(syntax, signature, outputs, field);
  return outputs.every((output) => tracer.holds(output));
}

/** Traces one field back from an output to the function's parameters. */
class FieldTracer {
  /** A variable that is defined by itself would otherwise be traced for ever. */
  readonly #open = new Set<Variable>();

  constructor(
    private readonly syntax: Syntax,
    private readonly signature: Signature,
    private readonly outputs: Outputs,
    private readonly field: string,
  ) {}

  /** Whether the node is an object that has the field unchanged. */
  holds(node: Node | null | undefined): boolean {
    switch (node?.type) {
      case 'ObjectExpression':
        return this.#literalHolds(node);
      case 'ConditionalExpression':
        return this.holds(node.consequent) && this.holds(node.alternate);
      case 'MemberExpression':
        return staticName(node.property, node.computed) === 'key' && this.#isContext(node.object);
      case 'Identifier':
        return this.#traced(node, (name, variable) => this.#isIntact(variable, name) && this.#isGivenHolder(name));
      default:
        return false;
    }
  }

  #literalHolds({ properties }: ObjectExpression): boolean {
    const setters = properties.filter((it) => this.#maySet(it));
    const last = setters.at(-1);
    if (last?.type === 'Property') return this.#names(last) && last.kind === 'init' && this.#isField(last.value);
    // A spread of a record that lacks the field leaves an earlier value in place.
    const keeps = (it: (typeof setters)[number]) =>
      it.type === 'Property' ? this.#names(it) && this.#isField(it.value) : this.holds(it.argument);
    return last !== undefined && setters.every(keeps);
  }

  /** Whether a member of an object literal, or what it spreads, may give the field a value. */
  #maySet(node: Node): boolean {
    switch (node.type) {
      case 'Property':
        return (node.computed && node.key.type !== 'Literal') || this.#names(node);
      case 'SpreadElement':
        return this.#maySet(node.argument);
      case 'ObjectExpression':
        return node.properties.some((it) => this.#maySet(it));
      case 'ConditionalExpression':
        return this.#maySet(node.consequent) || this.#maySet(node.alternate);
      case 'LogicalExpression':
        return node.operator !== '&&' || this.#maySet(node.right);
      default:
        return node.type !== 'Literal';
    }
  }

  #names(node: Node): boolean {
    if (node.type === 'Property') return staticName(node.key, node.computed) === this.field;
    return node.type === 'MemberExpression' && staticName(node.property, node.computed) === this.field;
  }

  /** Whether the node is the field's value. */
  #isField(node: Node | null | undefined): boolean {
    if (node?.type === 'ChainExpression') return this.#isField(node.expression);
    if (node?.type === 'MemberExpression') return this.#names(node) && this.holds(node.object);
    if (node?.type !== 'Identifier') return false;
    return this.#traced(node, (name) => {
      const parent = this.syntax.parent(name) as Node;
      if (parent.type === 'VariableDeclarator') return this.#isField(parent.init);
      return this.#names(parent) && this.#isGivenHolder(this.syntax.parent(parent) as Node);
    });
  }

  /** Whether a declared name or pattern is given an object that holds the field. */
  #isGivenHolder(target: Node): boolean {
    const parent = this.syntax.parent(target) as Node;
    if (parent.type === 'VariableDeclarator') return this.holds(parent.init);
    if (parent.type !== 'RestElement') return this.#isParameter(target, this.signature.record);
    const pattern = this.syntax.parent(parent) as ObjectPattern;
    if (pattern.type !== 'ObjectPattern') return false;
    return pattern.properties.every((it) => it === parent || !this.#maySet(it)) && this.#isGivenHolder(pattern);
  }

  #isContext(node: Node): boolean {
    return node.type === 'Identifier' && this.#traced(node, (name) => this.#isParameter(name, this.signature.context));
  }

  #isParameter(node: Node, position: number | undefined): boolean {
    return position !== undefined && this.syntax.root.params[position] === node;
  }

  /** Tests the declaration of a local variable that is never assigned again. */
  #traced(use: Identifier, test: (name: Identifier, variable: Variable) => boolean): boolean {
    const variable = this.syntax.reference(use)?.resolved;
    if (variable?.identifiers.length !== 1 || this.#open.has(variable)) return false;
    const [name] = variable.identifiers;
    if (variable.references.some((it) => it.isWrite() && it.identifier !== name)) return false;
    this.#open.add(variable);
    const passes = test(name, variable);
    this.#open.delete(variable);
    return passes;
  }

  /** Whether nothing can change the field of the variable's object. No function may change a record that it is given. */
  #isIntact(variable: Variable, name: Identifier): boolean {
    const isRecord = this.#isParameter(name, this.signature.record);
    return variable.references.every(({ identifier }) => {
      const use = identifier as Node;
      const parent = this.syntax.parent(use) as Node;
      if (parent.type !== 'MemberExpression' || parent.object !== use) {
        const isCopied =
          parent.type === 'SpreadElement' ||
          (parent.type === 'VariableDeclarator' && parent.id.type === 'ObjectPattern');
        return (isRecord && !this.#isChangedBy(parent, use)) || use === name || isCopied || this.outputs.includes(use);
      }
      const mayBeField = (staticName(parent.property, parent.computed) ?? this.field) === this.field;
      return !mayBeField || !isWritten(this.syntax, parent);
    });
  }

  /** As by `Object.assign(use, ...)`. */
  #isChangedBy(call: Node, use: Node): boolean {
    if (call.type !== 'CallExpression' || call.arguments[0] !== use || call.callee.type !== 'MemberExpression')
      return false;
    const { object, property, computed } = call.callee;
    return (
      object.type === 'Identifier' && CHANGES_FIRST_ARGUMENT.test(`${object.name}.${staticName(property, computed)}`)
    );
  }
}
