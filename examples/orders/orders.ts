// Finds orders that are still unpaid after 30 minutes: two sources, and a left join on a path.
import { Pipeline } from 'shardline';

export interface Order {
  at: string;
  id: string;
  customer: { email: string };
  cents: number;
}
export interface Payment {
  at: string;
  order: { id: string | null };
  status: 'captured' | 'declined';
}

const pipeline = new Pipeline('orders');

export const orders = pipeline.source<Order>('orders', { eventTime: 'at', lateness: '1m' });
export const payments = pipeline.source<Payment>('payments', { eventTime: 'at', lateness: '1m' });

const captured = payments.filter('captured', (payment) => payment.status === 'captured');

export const reminders = orders
  .join('payment', captured, {
    type: 'left',
    on: { left: 'id', right: 'order.id' },
    between: ['0s', '30m'],
    combine: (order, payment) => ({
      order: order.id,
      email: order.customer.email,
      cents: order.cents,
      isPaid: payment !== undefined,
    }),
  })
  .filter('unpaid', ({ isPaid }) => !isPaid);

reminders.sink('reminders');

export default pipeline;
