import type { Metric } from '../inputs/metrics.js';
import { flush, forEachRecord, write } from './io.js';

const WINDOW_MS = 5000;

// The input is in time order, so one window is open at a time.
const services = new Map<string, { count: number; retries: number; slowest: number }>();
let windowEnd = 0;

function close(): void {
  for (const [service, totals] of services)
    write({ service, windowStart: windowEnd - WINDOW_MS, windowEnd, ...totals });
  services.clear();
}

forEachRecord<Metric>(({ timestamp, service, cpu_load, latency_ms, retries }) => {
  if (cpu_load <= 0.75) return;
  if (timestamp >= windowEnd) {
    close();
    windowEnd = timestamp - (timestamp % WINDOW_MS) + WINDOW_MS;
  }
  const totals = services.get(service);
  if (totals) {
    totals.count++;
    totals.retries += retries;
    totals.slowest = Math.max(totals.slowest, latency_ms);
  } else services.set(service, { count: 1, retries, slowest: latency_ms });
});
close();
flush();
