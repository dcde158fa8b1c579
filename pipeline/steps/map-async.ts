import type { StepKind } from './kind.js';
import { type Mapping, map } from './map.js';

export interface AsyncMapping extends Mapping {
  concurrency: number;
  retries: number;
}

export const mapAsync: StepKind<AsyncMapping> = {
  define: (read, inputs) => ({
    ...map.define(read, inputs),
    concurrency: read.count('concurrency', 1) ?? 8,
    retries: read.count('retries', 0) ?? 0,
  }),
  traits: map.traits,
  instrument: ({ fn }, probe) => ({ fn: probe.awaiting(fn) }),
  create: null,
};
