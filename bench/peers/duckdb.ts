import { join } from 'node:path';
import { ROOT } from '../harness/cache.js';
import type { Contender } from '../harness/race.js';

/** Gives the query for a list of input files, which it gets as SQL. */
export type Query = (files: string) => string;

const literal = (text: string) => `'${text.replaceAll("'", "''")}'`;

/** DuckDB in a Node process, on every core. Its rows come in any order. */
export function duckdb(query: Query): Contender {
  return ({ inputs, outputDir }) => [
    process.execPath,
    join(ROOT, 'bench/peers/duckdb-query.js'),
    `COPY (${query(`[${inputs.map(literal)}]`)}) TO ${literal(join(outputDir, 'out.jsonl'))} (FORMAT json)`,
  ];
}
