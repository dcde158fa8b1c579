// Finds offers below a stock's volume-weighted average price (VWAP): two sources, a sliding window and a lookup.
import { Pipeline, sliding } from 'shardline';

interface Trade {
  ts: number;
  symbol: string;
  cents: number;
  shares: number;
}
interface Quote {
  ts: number;
  symbol: string;
  askCents: number;
  askShares: number;
}

const pipeline = new Pipeline('bargains');

const vwap = pipeline
  .source<Trade>('trades', { eventTime: 'ts' })
  .aggregate('totals', {
    partitionBy: 'symbol',
    window: sliding('1m', '10s'),
    fields: (a) => ({ turnover: a.sum((trade) => trade.cents * trade.shares), volume: a.sum('shares') }),
  })
  .map('vwap', (row) => ({ symbol: row.symbol, cents: Math.round(row.turnover / row.volume) }), {
    forwards: ['symbol'],
  });

pipeline
  .source<Quote>('quotes', { eventTime: 'ts' })
  .lookup('priced', vwap, {
    on: 'symbol',
    combine: (quote, price) => ({ ...quote, gainCents: price ? (price.cents - quote.askCents) * quote.askShares : 0 }),
  })
  .filter('worth-buying', (quote) => quote.gainCents >= 10_000)
  .sink('bargains');

export default pipeline;
