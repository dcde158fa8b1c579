import { expect, test } from 'vitest';
import { typeCheck } from './tsc.js';

test('record types flow through every step, and each listed mistake is a compile error', () => {
  expect(typeCheck('test/types')).toEqual({ status: 0, errors: '' });
});
