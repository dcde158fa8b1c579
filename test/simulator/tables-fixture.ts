import { Pipeline } from 'shardline';
import { pause, simulate } from './pipelines.js';
import type { Simulation } from './simulation.js';
import { partsOf, putObject } from './tables.js';

/** As `fixtureDeployment`, for tables. */
export function tablesDeployment(): Simulation {
  const pipeline = new Pipeline('fixture');
  const shops = pipeline.table<{ id: string; name: string }>('shops', { key: 'id', snapshots: true });
  const rules = pipeline.table<{ id: string; gone?: true }>('rules', {
    key: 'id',
    snapshots: true,
    deleted: (it) => it.gone,
  });
  pipeline
    .source<{ shop: string }>('in')
    .enrich('rule', rules, { combine: ({ shop }, all) => ({ shop, rules: all.map(({ id }) => id).join('') }) })
    .enrich('shop', shops, { on: 'shop', combine: (it, shop) => `${shop?.name} ${it.rules}` })
    .sink('out');
  return simulate(pipeline, { parallelism: 2 }, { shops: { bucket: 'reference', object: 'shops.csv' } });
}

export const NEXT_RULES = partsOf('next', ['{"id":"z"}', '{"id":"y"}', '{"id":"x"}'], 1);

/** Leaves a read object and one part of a snapshot in the state, and a removal and a second part on their way. */
export async function runUntilFrozenTables(simulation: Simulation): Promise<void> {
  putObject(simulation, 'shops', 'id,name\ns,Shop\n');
  for (const record of [...partsOf('first', ['{"id":"c"}', '{"id":"b"}', '{"id":"a"}'], 2), NEXT_RULES[0]]) {
    simulation.put('rules', record);
  }
  await simulation.run(70_000);
  pause(simulation, 'rule', 0, 1);
  for (const record of ['{"id":"b","gone":true}', NEXT_RULES[1]]) simulation.put('rules', record);
  await simulation.run(5000);
}
