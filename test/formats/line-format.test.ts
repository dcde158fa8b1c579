import { expect, test } from 'vitest';
import { UsageError } from '../../dist/base/errors.js';
import { lineFormat } from '../../dist/formats/line-format.js';
import { FORMAT_NAMES, FORMATS } from '../../dist/formats/registry.js';
import { entriesOf } from '../../dist/pipeline/source.js';
import { unpack } from './kinesis-records.js';

const shouts = lineFormat({
  parse(line) {
    if (line === '') return undefined;
    if (!line.endsWith('!')) throw new Error('it is too quiet');
    return line.slice(0, -1);
  },
  print: (record) => `${record}!`,
});

test('a line format skips or refuses the lines that its parse does, and keeps the numbers of the others', () => {
  expect(shouts.decode?.({ origin: 7, bytes: Buffer.from('a!\r\n\nb\né!') })).toEqual([
    { origin: 7, value: 'a' },
    { origin: 9, text: 'b', unreadable: 'it is too quiet' },
    { origin: 10, value: 'é' },
  ]);
});

test('a line format does not write a record that would be read back as two', () => {
  expect(shouts.encoder?.({}).encode('a')).toBe('a!\n');
  expect(() => shouts.encoder?.({}).encode('a\nb')).toThrow(UsageError);
  expect(() => shouts.writeRecord({ value: 'a\nb' })).toThrow(UsageError);
});

test.each([
  ['jsonl', { a: [1, 'x\ny'] }, { json: '{"a":[1,"x\\ny"]}' }],
  ['csv', { a: '=1,"2"', b: 'x\ny' }, { value: { a: '=1,"2"', b: 'x\ny' } }],
  ['text', ' a,"b" ', { value: ' a,"b" ' }],
] as const)('%s reads back from a Kinesis record what it wrote', (format, value, entry) => {
  const { line, header = '' } = FORMATS[format].writeRecord({ value });
  expect(unpack(`${header}${line}\n`, { format })).toMatchObject([entry]);
});

test('no extension belongs to two formats', () => {
  const extensions = FORMAT_NAMES.flatMap((name) => FORMATS[name].extensions ?? []);
  expect(extensions).toEqual([...new Set(extensions)]);
});

test('a stored chunk in an unknown format is an error that names the format', () => {
  const chunk = { kind: 'lines', source: 0, format: 'later', origin: 1, bytes: Buffer.from('1\n') } as const;
  expect(() => entriesOf(chunk as never)).toThrow("the format 'later'");
});
