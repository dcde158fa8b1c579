import { createRequire } from 'node:module';

// Requiring skips the scan for named exports that importing CommonJS costs, on every command's way to its first output.
export const { Command, CommanderError, InvalidArgumentError }: typeof import('commander') = createRequire(
  import.meta.url,
)('commander');
