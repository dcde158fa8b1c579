/** A pipeline over the suspects example's logs. Its keys differ, so every record crosses a shuffle. */
export const twoKeys = (name: string) => `import { Pipeline } from 'shardline';
const pipeline = new Pipeline('${name}');
pipeline
  .source('logs')
  .scan('per-user', { partitionBy: 'uid', init: () => 0, step: (n, e) => [n + e.bytes, { ...e, user: n + e.bytes }] })
  .scan('per-server', { partitionBy: 'server', init: () => 0, step: (n, e) => [n + 1, { ...e, nth: n + 1 }] })
  .sink('out');
export default pipeline;`;
