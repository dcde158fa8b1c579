import { expect, test } from 'vitest';
import { newFile, synth } from './synth.js';

test("a table's object gets no stream, and only the tick may read it and nothing else of its bucket", () => {
  const yaml =
    'pipeline:\n  segments:\n    - steps_config:\n        merchants: { bucket: reference, object: "daily/*.csv" }\n';
  const template = synth({ entry: 'examples/fraud/fraud.ts', config: newFile('fraud.yaml', yaml), monitoring: false });
  const paths = template.resources.map(({ path }) => path.split('/')[1]);
  expect(paths.filter((path) => /^(Source|Read)-/.test(path)).sort()).toEqual([
    'Read-payments',
    'Read-rules',
    'Source-payments',
    'Source-rules',
  ]);
  const grants = template
    .all('IAM::Role')
    .flatMap(({ path }) => template.allowed(path).map((grant) => `${path.split('/')[1]} ${grant}`));
  expect(grants.filter((grant) => grant.includes('reference'))).toEqual([
    `Tick s3:GetObject arn:aws:s3:::reference/daily/\${*}.csv`,
  ]);
});
