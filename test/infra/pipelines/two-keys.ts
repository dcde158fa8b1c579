import { Pipeline, tumbling } from 'shardline';

export interface Sale {
  ts: number;
  shop: string;
  region: string;
  amount: number;
}

const RELEASE = 'first';

const pipeline = new Pipeline('sales');

pipeline
  .source<Sale>('till', { eventTime: 'ts' })
  .filter('paid', (sale) => sale.amount > 0)
  .scan('shop-totals', {
    partitionBy: 'shop',
    init: () => 0,
    step: (total, sale) => [total + sale.amount, { region: sale.region, shopTotal: total + sale.amount }],
  })
  .aggregate('regions', {
    partitionBy: 'region',
    window: tumbling('10s'),
    fields: (a) => ({ sales: a.count(), totals: a.collect('shopTotal') }),
  })
  .map('stamp', (row) => ({ ...row, release: RELEASE }))
  .sink('report');

export default pipeline;
