import type { Attempt } from '../inputs/attempts.js';
import type { Merchant } from '../inputs/merchants.js';
import { blocksOfLines, flush, forEachRecord, inputPaths, write } from './io.js';

const merchants = new Map<string, Merchant>();
for (const lines of blocksOfLines(inputPaths[1])) {
  for (const line of lines) {
    const merchant: Merchant = JSON.parse(line);
    merchants.set(merchant.id, merchant);
  }
}

forEachRecord<Attempt>((attempt) => {
  const merchant = merchants.get(attempt.merchant);
  write({
    id: attempt.id,
    cents: attempt.cents,
    merchant: merchant?.name ?? null,
    category: merchant?.category ?? null,
    isAbroad: attempt.country !== merchant?.country,
  });
});
flush();
