import type { Graph } from '../../pipeline/graph.js';
import type { Chunk, Entry } from '../../pipeline/input.js';
import type { Rules } from '../../pipeline/rules.js';
import { entriesOf, type Reading, SourceReader } from '../../pipeline/source.js';
import type { Step } from '../../pipeline/step.js';
import { grainsOf, MarkWriter } from './marks.js';
import { NO_PATH, Row } from './position.js';
import { CRASH, type Station } from './station.js';
import type { Work } from './work.js';

/** Turns an epoch's chunks into rows that leave the sources, and the marks between them. */
export class Split {
  readonly #grains: (number | undefined)[];
  readonly #sources: { station: Station; reader: SourceReader }[];

  constructor(
    private readonly graph: Graph,
    rules: Rules,
    stationOf: (step: Step) => Station,
    private readonly isGuarded: boolean,
  ) {
    this.#grains = grainsOf(graph);
    this.#sources = graph.sources.map((source) => {
      const station = stationOf(source);
      return { station, reader: new SourceReader(source, rules, station.outlet.counts) };
    });
  }

  async read(chunks: readonly Chunk[], work: Work): Promise<void> {
    const marks = new MarkWriter(this.graph, this.#grains);
    for (const chunk of chunks) {
      if (chunk.kind === 'signal') {
        marks.signal(chunk.source, chunk.signal);
        continue;
      }
      const { station, reader } = this.#sources[chunk.source];
      const { parse, schema } = this.graph.sources[chunk.source];
      const follow = marks.follower(chunk.source, ('shard' in chunk && chunk.shard) || '');
      const { outlet } = station;

      const accept = (entry: Entry, index: number, reading: Reading) => {
        if (!reading) return;
        if ('thrown' in reading) {
          station.reject(new Row(index, NO_PATH, reading.record, 0, reading.origin, undefined), reading.thrown);
          return;
        }
        // Texts travel one to a line, and only a file's are sure to have no line break.
        const isVerbatim =
          !parse && !schema && 'json' in entry && (chunk.kind === 'lines' || !entry.json.includes('\n'));
        const { value, time, origin } = reading;
        outlet.at(new Row(index, NO_PATH, value, time, origin, isVerbatim ? entry.json : undefined));
        outlet.emit(value, time, origin);
        if (follow && reader.hasTime(entry)) follow(time);
      };

      const entries = entriesOf(chunk);
      if (!schema && !this.isGuarded) {
        readAll(entries, (entry) => accept(entry, marks.nextIndex(), reader.read(entry) as Reading));
        continue;
      }
      for (const entry of entries) {
        const index = marks.nextIndex();
        const isAdmitted = !this.isGuarded || (await station.admits({ index, path: NO_PATH }));
        const reading = isAdmitted ? reader.read(entry) : { thrown: CRASH, record: rawOf(entry), origin: entry.origin };
        accept(entry, index, reading instanceof Promise ? await reading : reading);
      }
    }
    work.marks = marks.finish();
  }
}

/** Outside the async function, where V8 optimises a loop sooner. */
function readAll(entries: readonly Entry[], read: (entry: Entry) => void): void {
  for (let at = 0; at < entries.length; at++) read(entries[at]);
}

const rawOf = (entry: Entry) => ('json' in entry ? entry.json : 'value' in entry ? entry.value : entry.text);
