import { listed, quoted } from '../base/words.js';
import type { HelperState, Plan } from './plan.js';

export const HIDDEN_STATE_FIX =
  'Keep that state in a scan, or say { stateless: true } if it never affects results (a cache, a client)';

const MOST_NAMED = 3;

/** One warning for each step that keeps state behind a helper. They name the step, the helper, the variable and the fix. */
export function hiddenStateWarnings({ helperState = [], target }: Plan): string[] {
  return helperState.map((state) => {
    const onThreads = state.shares.length > 0 ? 'So the run takes one record at a time.' : 'So it runs in one lane.';
    const onLambda =
      'On Lambda each container has its own copy and can lose it at any time, so results can be wrong without any error.';
    const outcome = target === 'lambda' ? onLambda : onThreads;
    return `Step "${state.step}" keeps hidden state: ${whyHidden(state)}. ${outcome} ${HIDDEN_STATE_FIX}.`;
  });
}

export function whyHidden({ changes, shares }: HelperState): string {
  const others = quoted(shares.map((it) => it.step));
  if (changes.length === 0) return `it shares ${described(shares[0])} with ${others}`;
  const unnamed = changes.length - MOST_NAMED;
  const named = [...changes.slice(0, MOST_NAMED).map(described), ...(unnamed > 0 ? [`${unnamed} more`] : [])];
  return `it changes ${listed(named)}${shares.length > 0 ? `, and shares state with ${others}` : ''}`;
}

function described({ variable, helpers }: HelperState['changes'][number]): string {
  const calls = helpers.map((name) => `\`${name}\``).join(', then ');
  return helpers.length > 0 ? `\`${variable}\` (through ${calls})` : `\`${variable}\``;
}
