// The jobs of this folder in DuckDB's SQL. Each names its columns, so that DuckDB need not sample the file.
import type { Query } from '../peers/duckdb.js';
import { LOG_LINE } from './log-line.js';

const bounds = (time: string) => `${time} // 5000 * 5000 AS windowStart, ${time} // 5000 * 5000 + 5000 AS windowEnd`;

const userWindows = (rows: string) =>
  `SELECT uid, ${bounds('ts')}, count(*) AS count, sum(bytes)::BIGINT AS sum FROM ${rows} GROUP BY ALL`;

const entries = (files: string) =>
  `read_ndjson(${files}, columns = {ts: 'BIGINT', uid: 'BIGINT', server: 'VARCHAR', msg: 'VARCHAR', bytes: 'BIGINT'})`;

export const flat: Query = (files) => userWindows(entries(files));

export const csv: Query = (files) =>
  userWindows(`read_csv(${files}, header = true, auto_detect = false,
    columns = {ts: 'BIGINT', uid: 'BIGINT', server: 'VARCHAR', bytes: 'BIGINT', msg: 'VARCHAR'})`);

export const text: Query = (files) =>
  userWindows(`(SELECT entry.ts::BIGINT AS ts, entry.uid::BIGINT AS uid, entry.bytes::BIGINT AS bytes FROM (
    SELECT regexp_extract(line, '${LOG_LINE.source}', ['ts', 'server', 'uid', 'bytes', 'msg']) AS entry
    FROM read_csv(${files}, header = false, auto_detect = false, delim = '\t', quote = '', columns = {line: 'VARCHAR'})))`);

export const nested: Query = (files) =>
  userWindows(`(SELECT epoch_ms(time) AS ts, "user".id AS uid, request.bytes AS bytes FROM read_ndjson(${files},
    columns = {time: 'TIMESTAMP', "user": 'STRUCT(id BIGINT)', request: 'STRUCT(bytes BIGINT)'}))`);

export const spread: Query = (files) =>
  `SELECT ts, uid, server, msg, bytes, (sum(bytes) OVER (PARTITION BY uid ORDER BY line))::BIGINT AS sum
   FROM (SELECT *, row_number() OVER () AS line FROM ${entries(files)})`;

export const filtered: Query = (files) =>
  `SELECT service, ${bounds('timestamp')}, count(*) AS count, sum(retries)::BIGINT AS retries, max(latency_ms) AS slowest
   FROM read_ndjson(${files},
     columns = {timestamp: 'BIGINT', service: 'VARCHAR', cpu_load: 'DOUBLE', latency_ms: 'DOUBLE', retries: 'BIGINT'})
   WHERE cpu_load > 0.75 GROUP BY ALL`;
