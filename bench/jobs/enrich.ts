import { Pipeline } from 'shardline';
import type { Attempt } from '../inputs/attempts.js';
import type { Merchant } from '../inputs/merchants.js';

const pipeline = new Pipeline('enrich');

const merchants = pipeline.table<Merchant>('merchants', { key: 'id' });

pipeline
  .source<Attempt>('attempts')
  .enrich('merchant', merchants, {
    on: 'merchant',
    combine: (attempt, merchant) => ({
      id: attempt.id,
      cents: attempt.cents,
      merchant: merchant?.name ?? null,
      category: merchant?.category ?? null,
      isAbroad: attempt.country !== merchant?.country,
    }),
  })
  .sink('out');

export default pipeline;
