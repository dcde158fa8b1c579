const { Pipeline } = require('shardline');

const pipeline = new Pipeline('doubles');
pipeline
  .source('numbers')
  .map('double', (n) => 2 * n)
  .sink('out');

module.exports = pipeline;
