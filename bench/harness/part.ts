import type { Input } from './cache.js';

export interface Settings {
  /** Timed runs of each contender. With 0, outputs are compared and nothing is measured. */
  rounds: number;
  /** Multiplies the size of every input. */
  scale: number;
}

/** One selectable piece of the benchmark. It gives a row for each case, as plain JSON. */
export interface Part<Case extends string = string, Row = unknown> {
  name: string;
  summary: string;
  cases: readonly Case[];
  /** Runs only when it is named, because it needs more than Node. */
  optional?: boolean;
  /** Compares no outputs, so a run that measures nothing leaves it out. */
  onlyTimes?: boolean;
  /** Downloads and builds whatever `measure` needs, and lists its inputs. */
  prepare(name: Case, settings: Settings): Input[];
  measure(name: Case, settings: Settings): Row | Promise<Row>;
  header: readonly string[];
  /** The row as lines of the part's table. */
  lines(name: Case, row: Row): string[][];
}
