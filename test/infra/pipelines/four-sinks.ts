import { Pipeline } from 'shardline';

const pipeline = new Pipeline('orders');

const totals = pipeline.source<{ customer: string; amount: number; note?: string }>('orders').scan('totals', {
  partitionBy: 'customer',
  ttl: '30d',
  init: () => ({ total: 0, notes: '' }),
  step: (state, { customer, amount, note = '' }) => {
    const total = state.total + amount;
    return [
      { total, notes: state.notes + note },
      { customer, total, note },
    ];
  },
});

totals.sink('feed');
totals.sink('archive');
totals.sink('latest');
totals.sink('notify');

export default pipeline;
