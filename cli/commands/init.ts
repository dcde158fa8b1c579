import type { Command } from 'commander';

export function register(program: Command): void {
  program
    .command('init')
    .description('start a project: a pipeline, its config, sample data, a test and a CDK app')
    .argument('[folder]', 'where to make it', '.')
    .option('--no-install', 'do not run npm install')
    .addHelpText('after', '\nExample:\n  shardline init takings && cd takings && npm test && npm start')
    .action(async (folder: string, flags: { install: boolean }) => {
      const { init } = await import('../init/init.js');
      init(folder, flags);
    });
}
