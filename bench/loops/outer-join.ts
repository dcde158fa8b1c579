import type { Order, Payment } from '../inputs/orders.js';
import { flush, inputPaths, write } from './io.js';
import { recordReader } from './record-reader.js';

const DEADLINE_MS = 30 * 60_000;

interface Waiting {
  id: string;
  deadline: number;
  customer: number;
  cents: number;
  isPaid: boolean;
}

const unpaid = new Map<string, Waiting>();
/** Both files are in time order, so a plain queue is in order of deadline. */
let queue: Waiting[] = [];
let head = 0;

function expire(now: number): void {
  while (head < queue.length && queue[head].deadline < now) {
    const { id, customer, cents, isPaid } = queue[head++];
    if (isPaid) continue;
    unpaid.delete(id);
    write({ order: id, customer, cents, isPaid });
  }
  if (2 * head <= queue.length) return;
  queue = queue.slice(head);
  head = 0;
}

const nextOrder = recordReader<Order>(inputPaths[0]);
const nextPayment = recordReader<Payment>(inputPaths[1]);
let order = nextOrder();
let payment = nextPayment();

while (order || payment) {
  if (order && (!payment || order.ts <= payment.ts)) {
    const { id, ts, customer, cents } = order;
    expire(ts);
    const waiting = { id, deadline: ts + DEADLINE_MS, customer, cents, isPaid: false };
    unpaid.set(id, waiting);
    queue.push(waiting);
    order = nextOrder();
  } else if (payment) {
    expire(payment.ts);
    const waiting = unpaid.get(payment.order);
    if (waiting) {
      waiting.isPaid = true;
      unpaid.delete(waiting.id);
    }
    payment = nextPayment();
  }
}
expire(Infinity);
flush();
