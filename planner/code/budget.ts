/** What each kind of work costs. The unit is about the time that it takes to evaluate one node of a syntax tree. */
export const COST = { value: 0.1, sourceCharacter: 0.5, inspection: 100, scopeVariable: 0.05 };

const PLAN_BUDGET = 60_000;
const LEAST_STEP_BUDGET = 2000;

export class OutOfBudget extends Error {}

/** Bounds the work of tracing. It counts work and not time, so that a pipeline gets the same plan on every machine. */
export class Budget {
  #leftForPlan = PLAN_BUDGET;
  #leftForStep = 0;
  readonly #paidFor = new WeakSet<object>();

  /** A step may spend two thirds of what is left, so that one with huge helpers does not starve those after it. */
  startStep(): void {
    this.#leftForStep = Math.max(LEAST_STEP_BUDGET, (2 / 3) * this.#leftForPlan);
  }

  /** Throws if the step cannot afford the work. */
  spend(cost: number): void {
    if (cost > this.#leftForStep) throw new OutOfBudget();
    this.#leftForStep -= cost;
    this.#leftForPlan -= cost;
  }

  /** For work whose result is kept, and so serves every step. */
  spendOnce(subject: object, cost: number): void {
    if (this.#paidFor.has(subject)) return;
    this.spend(cost);
    this.#paidFor.add(subject);
  }
}
