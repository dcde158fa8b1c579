// Writes a run's results into docs/: publish.ts [RESULTS_FILE]
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../harness/cache.js';
import { execute } from '../harness/measure.js';
import { chartOf } from './chart.js';
import { pageWith } from './page.js';
import { readResults, resultsFile, writeResults } from './results.js';

const page = join(ROOT, 'docs/performance.md');
const published = join(ROOT, 'bench/results.json');

// Parts that were not run again keep their published figures, and the page says where each came from.
const source = process.argv[2] ?? resultsFile();
const fresh = readResults(source);
if (Object.keys(fresh).length === 0) {
  console.error(`There are no results in ${source}. Run "npm run bench" first.`);
  process.exit(1);
}
const results = { ...readResults(published), ...fresh };

writeFileSync(page, pageWith(readFileSync(page, 'utf8'), results));
writeFileSync(join(ROOT, 'docs/performance.svg'), chartOf(results));
writeResults(published, results);
execute([join(ROOT, 'node_modules/.bin/biome'), 'format', '--write', page, published]);
console.error('Wrote docs/performance.md, docs/performance.svg and bench/results.json.');
