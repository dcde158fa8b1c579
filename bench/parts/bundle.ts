import { readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { environmentOf } from '../../dist/functions/deployment.js';
import { writeAsset } from '../../dist/infra/bundle/asset.js';
import { openProject } from '../../dist/local/project.js';
import { cacheDir } from '../harness/cache.js';
import { pipelineFile } from '../harness/contenders.js';
import { execute, median } from '../harness/measure.js';
import type { Part } from '../harness/part.js';
import { whole } from '../report/format.js';

/** Only loads the handler. It is never called, so no request is made. */
const TIME_IMPORT =
  'const start = performance.now(); await import(process.argv[1]); console.log(String(performance.now() - start));';

const kilobytes = (bytes: number) => `${whole(bytes / 1000)} kB`;
const milliseconds = (value: number) => `${whole(value)} ms`;

export const bundle: Part<'suspects', { bytes: number; loadMs: number[] }> = {
  name: 'bundle',
  summary: 'size and load time of the Lambda asset',
  cases: ['suspects'],
  onlyTimes: true,
  prepare: () => [],
  async measure(job, { rounds }) {
    const entry = pipelineFile(`jobs/${job}`);
    const { plan } = await openProject(entry, {}, { target: 'lambda', live: true });
    const outDir = cacheDir('assets', job);
    rmSync(outDir, { recursive: true });
    await writeAsset({ entry, plan, outDir });

    const env = environmentOf({ name: job, table: job, bucket: job }, plan, { kind: 'stage', stage: 0 });
    const index = pathToFileURL(join(outDir, 'index.mjs')).href;
    const load = () => Number(execute([process.execPath, '--input-type=module', '--eval', TIME_IMPORT, index], env));
    return {
      bytes: readdirSync(outDir).reduce((total, name) => total + statSync(join(outDir, name)).size, 0),
      loadMs: Array.from({ length: rounds }, () => Math.round(load())),
    };
  },
  header: ['pipeline', 'size, not zipped', 'load time'],
  lines: (job, { bytes, loadMs }) => [[job, kilobytes(bytes), milliseconds(median(loadMs))]],
};
