import { expect, test } from 'vitest';
import { typeCheck } from './tsc.js';

test('record types flow through every step, and each listed mistake is a compile error', () => {
  expect(typeCheck('test/types')).toEqual({ status: 0, errors: '' });
});

test('a function given as a key is one error, which says what to do', () => {
  const errors = typeCheck('test/types/function-key')
    .errors.trim()
    .split(/\n(?! )/);
  expect(errors).toEqual(Array(4).fill(expect.stringContaining('not a function: compute it in a map first')));
});
