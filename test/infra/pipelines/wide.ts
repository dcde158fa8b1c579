import { Pipeline } from 'shardline';

const pipeline = new Pipeline('wide');

let stream = pipeline.source('left').union('both', pipeline.source('right'));
for (const key of ['a', 'b', 'c', 'd', 'e', 'f']) {
  stream = stream.scan(`by-${key}`, {
    partitionBy: key,
    init: () => 0,
    step: (n, record) => [n + 1, { ...record, n }],
  });
}
stream.sink('out');

export default pipeline;
