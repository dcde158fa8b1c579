import { Console } from 'node:console';
import { type Command, Option } from 'commander';
import type { Project } from '../../local/project.js';
import type { Plan } from '../../planner/plan.js';
import { addPlanOptions, type PlanFlags } from '../options.js';

const FORMATS = ['text', 'json', 'mermaid', 'svg'] as const;

interface Flags extends PlanFlags {
  format: (typeof FORMATS)[number];
  target: Plan['target'];
}

const EXAMPLES = `
Examples:
  shardline plan pipeline.ts
  shardline plan pipeline.ts --format svg > plan.svg`;

export function register(program: Command): void {
  const command = program
    .command('plan')
    .description('show segments, routing and ordering, and why each step is or is not parallel')
    .argument('<pipeline>', 'its .ts or .js file')
    .addOption(new Option('--format <format>', 'how to show it').choices(FORMATS).default('text'))
    .addOption(
      new Option('--target <target>', 'threads is the plan of run').choices(['lambda', 'threads']).default('lambda'),
    );
  addPlanOptions(command).addHelpText('after', EXAMPLES).action(showPlan);
}

async function showPlan(file: string, flags: Flags): Promise<void> {
  const { openProject } = await import('../../local/project.js');
  // Standard output is for the plan, so what the pipeline logs as it loads goes to stderr.
  globalThis.console = new Console(process.stderr);
  const project = await openProject(file, flags, { target: flags.target, live: true });
  process.stdout.write(await render(project, flags));
}

async function render({ plan, graph }: Project, { format }: Flags): Promise<string> {
  switch (format) {
    case 'json':
      return `${JSON.stringify(plan, null, 2)}\n`;
    case 'mermaid':
      return (await import('../../planner/views/mermaid.js')).planMermaid(plan, graph);
    case 'svg':
      return (await import('../../planner/views/svg.js')).planSvg(plan, graph);
    case 'text':
      return (await import('../../planner/views/text.js')).planText(plan);
  }
}
