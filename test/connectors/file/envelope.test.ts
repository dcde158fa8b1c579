import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { decodeEnvelope, encodeEnvelope } from '../../../dist/connectors/file/envelope.js';
import { seenIn } from '../../formats/reading.js';

const noBlobs = undefined as never;

test('a stored envelope of version 2 opens, and its CSV rows are read under their header', async () => {
  const stored = Buffer.from(JSON.parse(readFileSync('test/fixtures/envelope/v2.json', 'utf8')).envelope, 'base64');
  const chunks = await decodeEnvelope(stored, noBlobs);
  expect(seenIn(chunks)).toEqual([
    { line: 3, value: { k: 'a', n: 1.5 } },
    { line: 4, text: '"b;c";1.234', unreadable: expect.stringContaining('in a file with decimal commas') },
    { line: 9, value: { k: 'd', n: 2 } },
    { line: 1, json: '{"n":1}' },
    { end: 0 },
  ]);
  expect(await decodeEnvelope(encodeEnvelope(chunks, 'unused').data, noBlobs)).toEqual(chunks);
});
