// Flags card fraud in three ways: velocity, a pattern of declines, and rules that change while the pipeline runs.
import { Pipeline, tumbling } from 'shardline';

export interface Payment {
  at: string;
  id: string;
  card: { id: string };
  merchant: string;
  cents: number;
  status: 'approved' | 'declined';
}
export interface Merchant {
  id: string;
  category: string;
}
export interface Rule {
  id: string;
  category: string;
  overCents: number;
  isRetired?: boolean;
}

const pipeline = new Pipeline('fraud');

export const payments = pipeline.source<Payment>('payments', { eventTime: 'at', lateness: '10s' });
// Each day's file replaces the last. Rules are added, changed and retired one at a time.
export const merchants = pipeline.table<Merchant>('merchants', { key: 'id', snapshots: true });
export const rules = pipeline.table<Rule>('rules', { key: 'id', deleted: (rule) => rule.isRetired });

const velocity = payments
  .aggregate('per-minute', {
    partitionBy: 'card.id',
    window: tumbling('1m'),
    fields: (a) => ({ ids: a.collect('id') }),
  })
  .filter('too-many', ({ ids }) => ids.length > 5)
  .map('velocity', (row) => ({ why: 'velocity', card: row['card.id'], payments: row.ids }));

const guessing = payments
  .match('declines', {
    partitionBy: 'card.id',
    within: '10m',
    strict: true,
    pattern: [
      { as: 'declined', where: ({ status }) => status === 'declined', times: 3 },
      { as: 'approved', where: ({ status }) => status === 'approved' },
    ],
  })
  .map('guessing', (row) => ({
    why: 'guessing',
    card: row['card.id'],
    payments: [...row.declined, ...row.approved].map(({ id }) => id),
  }));

const broken = payments
  .enrich('merchant', merchants, {
    on: 'merchant',
    combine: ({ id, card, cents }, merchant) => ({ id, card, cents, category: merchant?.category ?? 'unknown' }),
  })
  .enrich('check', rules, {
    combine: ({ id, card, cents, category }, all) =>
      all
        .filter((rule) => rule.category === category && cents > rule.overCents)
        .map((rule) => ({ why: rule.id, card: card.id, payments: [id] })),
  })
  .flatMap('broken', (alerts) => alerts);

export const alerts = velocity.union('all', guessing, broken);
alerts.sink('alerts');

export default pipeline;
