import { undiverted } from '../../connectors/file/stdout.js';
import { makeReport } from '../../operations/report.js';
import { printable } from '../report/terminal.js';
import type { TargetFlags } from './options.js';
import { statusText } from './status-text.js';
import { withDeployment } from './target.js';

export interface StatusFlags extends TargetFlags {
  format: 'text' | 'json';
}

export function status(pipeline: string, flags: StatusFlags): Promise<void> {
  return withDeployment(pipeline, flags, async (found) => {
    const report = await makeReport(found);
    const lines = flags.format === 'json' ? JSON.stringify(report, null, 2).split('\n') : statusText(report);
    undiverted(() => process.stdout.write(`${lines.map(printable).join('\n')}\n`));
  });
}
