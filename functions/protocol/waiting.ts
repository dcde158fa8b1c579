import { ShardlineError } from '../../base/errors.js';

/** Nothing is wrong, but the batch is not finished. Lambda must deliver it again, so the invocation has to fail. */
export class Waiting extends ShardlineError {
  override name = 'Waiting';
}
