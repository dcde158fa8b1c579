import { Pipeline } from 'shardline';
import type { Order, Payment } from '../inputs/orders.js';

const pipeline = new Pipeline('outer-join');

const orders = pipeline.source<Order>('orders', { eventTime: 'ts' });
const payments = pipeline.source<Payment>('payments', { eventTime: 'ts' });

orders
  .join('payment', payments, {
    type: 'left',
    on: { left: 'id', right: 'order' },
    between: ['0s', '30m'],
    combine: (order, payment) => ({
      order: order.id,
      customer: order.customer,
      cents: order.cents,
      isPaid: payment !== undefined,
    }),
  })
  .filter('unpaid', ({ isPaid }) => !isPaid)
  .sink('out');

export default pipeline;
