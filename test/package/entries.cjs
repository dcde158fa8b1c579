// Uses the installed package's entries through both `require` and `import`.
const assert = require('node:assert/strict');
const pipeline = require('./doubles.cjs');

async function check(load) {
  assert.ok(pipeline instanceof (await load('shardline')).Pipeline);
  assert.notDeepEqual(Object.keys(await load('shardline/client')), []);
  const { runTest } = await load('shardline/testing');
  assert.deepEqual((await runTest(pipeline, { numbers: [1, 2] })).outputs.out, [2, 4]);
  const { run } = await load('shardline/local');
  const { outputs } = await run('doubles.cjs', { inputs: { numbers: { records: [1, 2] } }, parallelism: 2 }).wait();
  assert.equal(outputs.out, '2\n4\n');
}

check(require)
  .then(() => check((name) => import(name)))
  .then(() => console.log('ok'));
