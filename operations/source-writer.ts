import { UsageError } from '../base/errors.js';
import { sourceStream } from '../connectors/kinesis/address.js';
import type { Raw } from '../formats/format.js';
import { valueIn } from '../formats/json/parse.js';
import { DEFAULT_FORMAT, FORMATS } from '../formats/registry.js';
import type { Step } from '../pipeline/step.js';
import { objectUrl, type Plan } from '../planner/plan.js';
import { LineWriter } from './client/line-writer.js';
import { orderKeyOf } from './client/producer.js';
import type { Found } from './find.js';
import { SnapshotWriter } from './snapshot-writer.js';

/** How to spread values over the shards. Without it they all go to one, and there is nothing to warn of. */
export interface Partitioning {
  keyFields: readonly string[];
  warn(message: string): void;
}

/** Writes raw values to a source's stream, in the form that the source reads back as the same values. */
export class SourceWriter {
  readonly stream: string;
  readonly #writer: LineWriter;
  #snapshot: SnapshotWriter | undefined;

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
    if (deployed.object) {
      throw new UsageError(
        `table "${source.name}" is read from ${objectUrl(deployed.object)}. Replace that object instead.`,
      );
    }
    this.stream = sourceStream(deployment, deployed);
    this.#writer = new LineWriter(clients.kinesis, this.stream, partitioning.warn);
  }

  /** Resolves to the reason when this one value cannot be sent. The writer is still good for others. */
  async write(raw: Raw): Promise<string | undefined> {
    const { keyFields } = this.partitioning;
    try {
      const key = orderKeyOf(keyFields.length > 0 ? valueIn(raw) : null, keyFields);
      const { line, header } = FORMATS[this.source.format ?? DEFAULT_FORMAT].writeRecord(raw);
      await (this.#snapshot ? this.#snapshot.write(line, header) : this.#writer.write(key, line, header));
      return undefined;
    } catch (error) {
      if (error instanceof UsageError) return error.message;
      throw error;
    }
  }

  /** The values up to `finishSnapshot` replace all of the table's rows. If that is never called, they have no effect. */
  beginSnapshot(): void {
    this.#snapshot = new SnapshotWriter(this.#writer);
  }

  async finishSnapshot(): Promise<void> {
    await this.#snapshot?.finish();
    this.#snapshot = undefined;
  }

  flush(): Promise<void> {
    return this.#writer.flush();
  }
}
