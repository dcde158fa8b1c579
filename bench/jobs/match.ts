import { Pipeline } from 'shardline';
import type { Attempt } from '../inputs/attempts.js';

const pipeline = new Pipeline('match');

pipeline
  .source<Attempt>('attempts', { eventTime: 'ts', lateness: '2s' })
  .match('guessing', {
    partitionBy: 'card',
    within: '10m',
    pattern: [
      { as: 'declines', where: (attempt) => attempt.status === 'declined', times: 3 },
      { as: 'approval', where: (attempt) => attempt.status === 'approved' },
    ],
  })
  .map('alert', ({ card, declines, approval }) => ({
    card,
    since: declines[0].ts,
    approved: approval[0].id,
    cents: approval[0].cents,
  }))
  .sink('out');

export default pipeline;
