import { messageOf } from '../base/errors.js';
import { throwSiteOf } from '../base/throw-site.js';

/** For an error that no call of a step was there to catch, so that no record can be blamed for it. */
export function strayMessage(error: unknown): string {
  const site = throwSiteOf(error);
  return (
    `nothing caught this error: ${messageOf(error)}${site ? ` (${site})` : ''}. ` +
    'Await every promise that a step starts, and catch errors in its callbacks.'
  );
}
