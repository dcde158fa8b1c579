import { copyFileSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { ROOT } from '../harness/cache.js';
import { execute } from '../harness/measure.js';
import type { Contender } from '../harness/race.js';
import { built } from './build.js';

const SOURCE_DIR = join(ROOT, 'bench/peers/flink');
const COPY_DEPENDENCIES = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies';
/** The throughput collector, with a heap that never has to grow. */
const JVM_FLAGS = ['-XX:+UseParallelGC', '-Xms2g', '-Xmx2g'];

function classPath(): string {
  const pom = join(SOURCE_DIR, 'pom.xml');
  const downloads = built('flink-jars', [pom], (dir) => {
    copyFileSync(pom, join(dir, 'pom.xml'));
    execute(['mvn', '--batch-mode', '--quiet', '--file', join(dir, 'pom.xml'), COPY_DEPENDENCIES]);
  });
  const jars = join(downloads, 'target/dependency/*');
  const sources = readdirSync(SOURCE_DIR)
    .filter((name) => name.endsWith('.java'))
    .map((name) => join(SOURCE_DIR, name));
  const classes = built('flink-jobs', [pom, ...sources], (dir) =>
    execute(['javac', '-cp', jars, '-d', dir, ...sources]),
  );
  return [classes, jars].join(delimiter);
}

export function flink(job: string): Contender {
  const java = ['java', ...JVM_FLAGS, '-cp', classPath()] as const;
  return ({ inputs, outputDir, scratchDir }) => [
    ...java,
    `-Djava.io.tmpdir=${scratchDir}`,
    'Main',
    job,
    ...inputs,
    outputDir,
  ];
}
