import { UsageError } from '../base/errors.js';
import { parseJson } from '../formats/json/parse.js';
import { toJson } from '../formats/json/stringify.js';
import { sourceStream } from '../functions/deployment.js';
import type { Step } from '../pipeline/step.js';
import type { Plan } from '../planner/plan.js';
import { LineWriter } from './client/line-writer.js';
import { orderKeyOf, textLine } from './client/producer.js';
import type { Found } from './find.js';

/** A source's input before `parse` and `schema`: JSON text, or what a text line or CSV row decodes to. */
export type Raw = { json: string } | { value: unknown };

/** How to spread values over the shards. Without it they all go to one, and there is nothing to warn of. */
export interface Partitioning {
  keyFields: readonly string[];
  warn(message: string): void;
}

/** Writes raw values to a source's stream, in the form that the source reads back as the same values. */
export class SourceWriter {
  readonly stream: string;
  readonly #writer: LineWriter;

  constructor(
    { clients, deployment }: Found,
    plan: Plan,
    private readonly source: Step<'source'>,
    private readonly partitioning: Partitioning = { keyFields: [], warn() {} },
  ) {
    const deployed = plan.sources.find(({ name }) => name === source.name);
    if (!deployed) {
      throw new UsageError(`the running plan has no source "${source.name}". Upgrade and deploy the pipeline first.`);
    }
    this.stream = sourceStream(deployment, deployed);
    this.#writer = new LineWriter(clients.kinesis, this.stream, partitioning.warn);
  }

  /** Resolves to the reason when this one value cannot be sent. The writer is still good for others. */
  write(raw: Raw): Promise<string | undefined> {
    return this.#write(raw).then(
      () => undefined,
      (error) => (error instanceof UsageError ? error.message : Promise.reject(error)),
    );
  }

  async #write(raw: Raw): Promise<void> {
    const { keyFields } = this.partitioning;
    const key = orderKeyOf(keyFields.length > 0 ? valueIn(raw) : null, keyFields);
    if (this.source.format === 'text') return this.#writer.write(key, textLine(valueIn(raw)));
    if (this.source.format === 'csv') {
      const row = valueIn(raw) as Record<string, unknown>;
      return this.#writer.write(key, csvRow(Object.values(row)), `${csvRow(Object.keys(row))}\n`);
    }
    // A line break in JSON is only ever white space.
    return this.#writer.write(key, 'json' in raw ? raw.json.replace(/[\r\n]+/g, ' ') : toJson(raw.value));
  }

  flush(): Promise<void> {
    return this.#writer.flush();
  }
}

export function valueIn(raw: Raw): unknown {
  try {
    return 'json' in raw ? parseJson(raw.json) : raw.value;
  } catch {
    // It has no key. The pipeline makes a dead letter of it, with the reason.
    return null;
  }
}

/** Unlike a CSV file for people, this is read only by the source, so no cell is guarded against spreadsheets. */
function csvRow(cells: unknown[]): string {
  return cells.map((cell) => `"${String(cell ?? '').replaceAll('"', '""')}"`).join(',');
}
