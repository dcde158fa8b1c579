import { streamOrigin } from '../../base/origin.js';
import { entriesOfRecord } from '../../pipeline/kinesis-record.js';
import { resourceName } from '../aws/deployment.js';
import type { SinkConnector, SinkOf, SourceConnector } from '../connector.js';
import { linesOf } from '../lines.js';
import { sourceStream } from './address.js';
import { kinesisStream, type StreamWriter } from './client.js';
import { putAll } from './put.js';
import { sinkRecords } from './records.js';

export const kinesisSource: SourceConnector = {
  bounded: false,
  connect: (clients, source, deployment) => kinesisStream(clients, sourceStream(deployment, source)),
  async decode({ shard, records }, { graph, source }) {
    const entries = records.flatMap(({ data, sequence, arrivalMs }) =>
      entriesOfRecord(graph.sources[source], data, streamOrigin(shard, sequence), arrivalMs, graph),
    );
    return [{ kind: 'entries', source, shard, entries }];
  },
};

export const kinesisSink: SinkConnector<SinkOf<'kinesis'>, StreamWriter> = {
  noun: 'the stream',
  showsRepeats: true,
  inOrder: false,
  defaultTarget: (sink, deployment) => sink.stream ?? resourceName(deployment.name, sink.name),
  connect: kinesisStream,
  async deliver(writer, sink, delivery, timer) {
    await putAll(writer, sink.name, sinkRecords(linesOf(delivery, delivery.series)), timer);
    return [];
  },
  locate: (stream) => ({ stream }),
};
