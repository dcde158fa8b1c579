export { ShardlineError } from '../../base/errors.js';
export type { Connection } from '../../connectors/aws/clients.js';
export { type EraseOptions, type EraseResult, eraseState } from './erase.js';
export { ProducerError } from './line-writer.js';
export { Producer, type ProducerOptions } from './producer.js';
export { type Output, type ReadOptions, readSink } from './reader.js';
export { type Gap, GapError } from './reorder.js';
export { getState, type KeySize, type KeyState, listState, type StateOptions } from './state.js';
