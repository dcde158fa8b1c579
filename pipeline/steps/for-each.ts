import type { StepKind } from './kind.js';
import { sink } from './sink.js';

export const forEach: StepKind<{ fn: (record: unknown, number: number) => unknown; retries: number }> = {
  define: (read) => ({ fn: read.fn('fn'), retries: read.count('retries', 0) ?? 2 }),
  traits: sink.traits,
  instrument: ({ fn }, probe) => ({ fn: probe.effect(fn) }),
  create: null,
};
