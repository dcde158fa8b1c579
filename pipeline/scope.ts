import { debug } from '../base/debug.js';
import { PipelineError } from '../base/errors.js';
import type { Input, KindName, Step } from './step.js';
import { define } from './step.js';

/** A pipeline's steps in declaration order, and the composite that new ones are named under. */
export class Scope {
  readonly steps: Step[] = [];
  composites: readonly string[] = [];

  add(kind: KindName | 'table', ownName: string, inputs: readonly Input[], options?: object): Step {
    const name = this.#fullName(ownName, kind);
    const step = { ...define(kind, name, inputs, options), name, composites: this.composites, inputs };
    this.steps.push(step);
    debug(`added ${kind} "${name}"${inputs.map((input) => ` after "${input.step.name}"`).join(' and')}`);
    return step;
  }

  within<R>(ownName: string, build: () => R): R {
    const outer = this.composites;
    this.composites = [...outer, this.#fullName(ownName, 'apply')];
    try {
      return build();
    } finally {
      this.composites = outer;
    }
  }

  #fullName(ownName: string, method: string): string {
    if (typeof ownName !== 'string' || ownName === '') {
      throw new PipelineError([`${method}() takes the step's name first, like ${method}('my-step', ...).`]);
    }
    return this.composites.length > 0 ? `${this.composites.at(-1)}/${ownName}` : ownName;
  }
}
