import { spawnSync } from 'node:child_process';

/** Type-checks a project as a user's compiler would, against the built declarations. */
export function typeCheck(project: string): { status: number | null; errors: string } {
  const { status, stdout, stderr } = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', project], {
    encoding: 'utf8',
  });
  return { status, errors: stdout + stderr };
}
