import { type Command, InvalidArgumentError } from 'commander';

export interface TargetFlags {
  name?: string;
  endpoint?: string;
  region?: string;
}

/** Declares a command that works on a deployed or emulated pipeline. */
export function operation(program: Command, name: string, takes: 'file' | 'file or name'): Command {
  return program
    .command(name)
    .argument('<pipeline>', takes === 'file' ? "the pipeline's file" : "the pipeline's file, or the deployment's name")
    .option('--name <name>', "the deployment's name, when it is not the pipeline's")
    .option('--endpoint <url>', 'an emulator to use in place of AWS')
    .option('--region <region>', 'the AWS region (default: as the AWS CLI finds it)');
}

export type From = number | Record<string, number>;

/** Reads `--from N`, or one `--from LANE=N` after another. */
export function parseFrom(value: string, earlier?: From): From {
  const [, lane, digits] = /^(?:(.+)=)?(\d{1,15})$/.exec(value) ?? [];
  if (digits === undefined) throw new InvalidArgumentError('Give a whole number, or LANE=NUMBER.');
  if (earlier !== undefined && (lane === undefined || typeof earlier === 'number')) {
    throw new InvalidArgumentError('It can be repeated only as LANE=NUMBER.');
  }
  return lane === undefined ? Number(digits) : { ...(earlier as object), [lane]: Number(digits) };
}
