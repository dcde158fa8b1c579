import { PARTS } from '../parts/index.js';
import { type PartResult, type Results, tableOf } from './results.js';

const BLOCK = /(<!-- bench:([\w-]+) -->\n)[\s\S]*?(<!-- \/bench -->)/g;
const NOT_MEASURED = 'Not measured yet.';
const CHART = '![Bar chart of the jobs and peers tables below](performance.svg)';

function provenance({ machine, commit, date, rounds, scale }: PartResult): string {
  const runs = rounds === 1 ? 'one run of each' : `median of ${rounds} runs`;
  return `${machine}; commit ${commit}, ${date}; ${runs}${scale === 1 ? '' : `; inputs scaled by ${scale}`}`;
}

function setUp(results: Results): string {
  const measured = PARTS.filter((part) => results[part.name]);
  const lines = [...new Set(measured.map((part) => provenance(results[part.name])))].map((line) => {
    const names = measured.filter((part) => provenance(results[part.name]) === line).map((part) => `\`${part.name}\``);
    return `- ${names.join(', ')}: ${line}.`;
  });
  return lines.join('\n') || NOT_MEASURED;
}

function block(name: string, results: Results): string {
  if (name === 'set-up') return setUp(results);
  if (name === 'chart') return results.jobs || results.peers ? CHART : NOT_MEASURED;
  const part = PARTS.find((candidate) => candidate.name === name);
  if (!part) throw new Error(`The page has a block "bench:${name}", but no part has that name.`);
  return results[name] ? tableOf(part, results[name]) : NOT_MEASURED;
}

/** The page with every `<!-- bench:NAME -->` block written afresh. The prose between blocks is kept. */
export function pageWith(page: string, results: Results): string {
  return page.replace(BLOCK, (_, open, name, close) => `${open}\n${block(name, results)}\n\n${close}`);
}
