import type { HotKey } from '../../engine/hot-keys.js';
import { addCounts, emptyCounts, type Metrics } from '../../pipeline/counts.js';
import type { Graph } from '../../pipeline/graph.js';

/** A key is hot when it alone is this many times a lane's fair share. */
const HOT = 1.2;
/** In a small sample some key always looks hot, so a key needs this many records to be reported. */
const FEWEST_HOT_RECORDS = 100;

/** What one lane has done since its last report. */
export interface LaneReport {
  lane: number;
  /** How many lanes its stage has. */
  lanes: number;
  counts: Metrics;
  hotKeys: HotKey[];
}

interface Load {
  records: number;
  hottest?: HotKey;
}

/** A run's counts, and how evenly its keyed steps' records fell on their lanes. */
export class Tally {
  readonly counts: Metrics;
  readonly #lanes = new Map<string, Load[]>();

  constructor(graph: Graph) {
    this.counts = emptyCounts(graph.steps);
  }

  add({ lane, lanes, counts, hotKeys }: LaneReport): void {
    addCounts(this.counts, counts);
    for (const hottest of lanes > 1 ? hotKeys : []) {
      const loads = this.#lanes.get(hottest.step) ?? Array.from({ length: lanes }, (): Load => ({ records: 0 }));
      loads[lane] = { records: loads[lane].records + (counts[hottest.step]?.in ?? 0), hottest };
      this.#lanes.set(hottest.step, loads);
    }
  }

  get deadLetters(): number {
    return Object.values(this.counts).reduce((sum, counts) => sum + counts.dead, 0);
  }

  /** The busiest lane's records over the mean; undefined unless the step is keyed and has several lanes. */
  skewOf(step: string): number | undefined {
    const records = this.#lanes.get(step)?.map((load) => load.records) ?? [];
    const total = records.reduce((sum, count) => sum + count, 0);
    return total > 0 ? (Math.max(...records) * records.length) / total : undefined;
  }

  /** Keys that more lanes cannot help with. Their shares are of all the step's records. */
  hotKeys(): HotKey[] {
    return [...this.#lanes.values()].flatMap((loads) => {
      const total = loads.reduce((sum, load) => sum + load.records, 0);
      const keys = loads.flatMap(({ records, hottest }) =>
        hottest ? [{ ...hottest, share: (hottest.share * records) / total }] : [],
      );
      return keys
        .filter((key) => key.share * loads.length >= HOT && key.share * total >= FEWEST_HOT_RECORDS)
        .sort((a, b) => b.share - a.share)
        .slice(0, 1);
    });
  }
}
