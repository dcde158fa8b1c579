import { Pipeline, tumbling } from 'shardline';

export interface Order {
  time: string;
  shop: string;
  status: 'paid' | 'cancelled';
  cents: number;
}

const pipeline = new Pipeline('takings');

pipeline
  .source<Order>('orders', { eventTime: 'time', lateness: '10s' })
  .filter('paid', (order) => order.status === 'paid')
  .aggregate('per-minute', {
    partitionBy: 'shop',
    window: tumbling('1m'),
    fields: (a) => ({ orders: a.count(), cents: a.sum('cents') }),
  })
  .sink('totals');

export default pipeline;
