import { type Command, Option } from 'commander';
import { UsageError } from '../../base/errors.js';
import { isJson, parseJson } from '../../formats/json/parse.js';
import { type GivenKey, givenKey } from '../../state/key-match.js';
import { operation, type TargetFlags } from './options.js';

export interface StateFlags extends TargetFlags {
  config?: string;
  stateDir?: string;
  savepoint?: string;
}

/** Declares a command that works on state, in any of the places where that is kept. */
export function stateCommand(parent: Command, name: string): Command {
  const stateDir = new Option('--state-dir <dir>', 'the state directory of run or emulate, in place of a deployment');
  return operation(parent, name, 'file')
    .option('--config <file>', 'YAML config, for its env (default: the .yaml file beside the pipeline)')
    .addOption(stateDir.conflicts(['savepoint', 'endpoint', 'region', 'name']))
    .addOption(
      new Option('--savepoint <dir>', 'a savepoint, in place of a deployment; may be s3://').conflicts('name'),
    );
}

export function parseKey(text: string): GivenKey {
  if (!isJson(text)) throw new UsageError(`--key must be JSON, like --key '{"uid":"ann"}'.`);
  return givenKey(parseJson(text));
}
