import { Pipeline, tumbling } from 'shardline';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { graphOf } from '../../dist/pipeline/pipeline.js';
import { bytes, file, graphWith, type Options, read, readPath, records } from './reading.js';

const TYPED: Options = { columns: { mag: 'number' } };
const CLEAN = 'place,mag\nZürich,1.5\nOslo,\n';
const RECORDS = [
  { place: 'Zürich', mag: 1.5 },
  { place: 'Oslo', mag: null },
];

describe('a CSV file', () => {
  const forms: [string, string | Uint8Array][] = [
    ['commas', CLEAN],
    ['tabs', CLEAN.replaceAll(',', '\t')],
    ['semicolons', CLEAN.replaceAll(',', ';')],
    ['a sep= line', `sep=;\n${CLEAN.replaceAll(',', ';')}`],
    ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
    ['CR alone', CLEAN.replaceAll('\n', '\r')],
    ['a BOM and no final newline', `\ufeff${CLEAN.trim()}`],
    ['UTF-16', Buffer.from(`\ufeff${CLEAN}`, 'utf16le')],
    ['Windows-1252', Buffer.from(CLEAN, 'latin1')],
    ['every cell quoted', '"place","mag"\n"Zürich","1.5"\n"Oslo",""\n'],
    ['a space after each comma', 'place, mag\nZürich, "1.5"\nOslo, \n'],
    ['a delimiter at the end of each row', CLEAN.replaceAll('\n', ',\n')],
    ['title rows', `Earthquakes\nWeek 5\n\n${CLEAN}`],
    ['title rows that a spreadsheet padded', `Earthquakes,\n,\n${CLEAN}`],
    ['a comment', `# exported today, by hand\n${CLEAN}`],
    ['empty rows', CLEAN.replaceAll('\n', '\n\n,\n  \n')],
  ];

  test.each(forms)('with %s reads like the clean one', async (_, content) => {
    expect(await records('in.CSV', content, TYPED)).toEqual(RECORDS);
  });

  test.each(forms)('with %s reads like the clean one when the pipeline names no column', async (_, content) => {
    expect(await records('in.csv', content)).toEqual([
      { place: 'Zürich', mag: '1.5' },
      { place: 'Oslo', mag: '' },
    ]);
  });

  test('is read as CSV under any name when the source says so', async () => {
    expect(await records('in.txt', CLEAN, { ...TYPED, format: 'csv' })).toEqual(RECORDS);
  });

  test('tells what it inferred', async () => {
    const warnings: string[] = [];
    const path = file('in.csv', bytes('Source,USGS\n\nplace,mag\n', 0x80, 0x93, ',1\n'));
    const seen = await readPath(path, graphWith(TYPED), { warn: (message) => warnings.push(message) });
    expect(seen).toEqual([{ line: 4, value: { place: '€“', mag: 1 } }]);
    expect(warnings).toEqual([expect.stringContaining('line 3 as the header'), expect.stringContaining('1252')]);
  });

  test('that has shown itself to be UTF-8 never has a row read as Windows-1252', async () => {
    expect(await records('in.csv', bytes('a,b\né,1\n', 0xe9, ',2\n'))).toEqual([{ a: 'é', b: '1' }, 'line 3: \\xE9,2']);
    expect(await records('in.csv', bytes('\ufeffa,b\n', 0xe9, ',2\n'))).toEqual(['line 2: \\xE9,2']);
  });

  test('with one column keeps every row', async () => {
    expect(await records('in.csv', 'name\nAnn\nBo, Jr\n""\nCy')).toEqual([
      { name: 'Ann' },
      'line 3: Bo, Jr',
      { name: '' },
      { name: 'Cy' },
    ]);
  });
});

describe('CSV rows', () => {
  test('count the line breaks inside their quotes', async () => {
    expect(await read('in.csv', 'a,b\r\n"x\r\ny\nz",1\r\n"say ""hi""",5" disk\r\n')).toEqual([
      { line: 2, value: { a: 'x\r\ny\nz', b: '1' } },
      { line: 5, value: { a: 'say "hi"', b: '5" disk' } },
    ]);
  });

  test('with too few or too many cells are dead letters that hold their text', async () => {
    expect(await records('in.csv', 'a,b\n1,2,3\n"x\ny"\n4,5\n')).toEqual([
      'line 2: 1,2,3',
      'line 3: "x\ny"',
      { a: '4', b: '5' },
    ]);
  });

  test.each([
    ['the header', 'a,b,c,\n1,2,3\n4,5,\n'],
    ['the rows', 'a,b,c\n1,2,3,\n4,5,,\n'],
    ['some rows, more than once', 'a,b,c\r\n1,2,"3",, \r\n4,5,\r\n'],
    ['a header below a title', 'Report\na;b;c;\n1;2;3\n4;5;\n'],
    ['rows below a title', 'Report\na,b,c\n1,2,3,\n4,5,,\n'],
    ['a header with spaces', 'a, b, c,\n1, 2, 3\n4, 5,\n'],
  ])('are not ragged for an extra delimiter at the end of %s', async (_, content) => {
    expect(await records('in.csv', content)).toEqual([
      { a: '1', b: '2', c: '3' },
      { a: '4', b: '5', c: '' },
    ]);
  });

  test('that lack a named cell, or fill an extra one, are ragged whatever delimiters they end in', async () => {
    expect(await records('in.csv', 'a,b,\n1\n1,2,,4\n')).toEqual(['line 2: 1', 'line 3: 1,2,,4']);
    expect(await records('in.csv', 'a,b\n1,2,3,\n')).toEqual(['line 2: 1,2,3,']);
  });

  test('with a bad quote cost one line each', async () => {
    expect(await records('in.csv', 'a,b\n1,"open\n2,x\n3,"y"\n4,"z"!\n5,"open\n6,w')).toEqual([
      'line 2: 1,"open',
      { a: '2', b: 'x' },
      { a: '3', b: 'y' },
      'line 5: 4,"z"!',
      'line 6: 5,"open',
      { a: '6', b: 'w' },
    ]);
  });
});

test('rows read before the delimiter is known do not run on into each other', async () => {
  expect(await records('in.csv', 'Title\na;b\n,"\n"\n1"\n')).toEqual(['line 3: ,"\n"', 'line 5: 1"']);
});

describe('typed cells', () => {
  const cell = async (text: string, type: 'number' | 'boolean' = 'number', delimiter = ';') => {
    const [seen] = await read('in.csv', `k${delimiter}v\nk${delimiter}${text}\n`, { columns: { v: type } });
    return seen.unreadable ?? (seen.value as { v: unknown }).v;
  };

  test.each([
    [' -1.5e3 ', -1500],
    ['1,5', 1.5],
    ['1.234,5', 1234.5],
    ['−2', -2],
    ['007', 7],
    ['9007199254740993', 9007199254740993n],
    [' ', null],
  ])('%j is the number %s', async (text, number) => {
    expect(await cell(text)).toBe(number);
  });

  test.each(['N/A', '0x10', 'Infinity', '1e999', '1,234.5', '1 000', '5%'])('%j is refused', async (text) => {
    expect(await cell(text)).toContain(`column "v": "${text}" is`);
  });

  test('a comma in a number is never guessed at unless semicolons separate the cells', async () => {
    expect(await cell('"1,234"', 'number', ',')).toContain('decimal commas only where ";"');
  });

  test('a point before three digits is refused in a file that has had decimal commas', async () => {
    expect(await records('in.csv', 'k;mag\na;1,5\nb;1.234\nc;2.5\n', TYPED)).toEqual([
      { k: 'a', mag: 1.5 },
      'line 3: b;1.234',
      { k: 'c', mag: 2.5 },
    ]);
  });

  test('before any decimal comma, such a point is a decimal point, with one warning', async () => {
    const warnings: string[] = [];
    const path = file('in.csv', 'k;mag\na;1.200\nb;3.400\n');
    const seen = await readPath(path, graphWith(TYPED), { warn: (message) => warnings.push(message) });
    expect(seen).toMatchObject([{ value: { mag: 1.2 } }, { value: { mag: 3.4 } }]);
    expect(warnings).toEqual([expect.stringContaining('the point in 1.200')]);
  });

  test('booleans take the usual spellings and no others', async () => {
    const read = await Promise.all(['TRUE', 'no', '1', '', 'maybe'].map((text) => cell(text, 'boolean')));
    expect(read).toEqual([true, false, true, null, expect.stringContaining('is not true')]);
  });
});

describe('a CSV header', () => {
  test('is matched to the names that the pipeline uses, whatever its case and spaces', async () => {
    const pipeline = new Pipeline('test');
    pipeline
      .source<{ eventTime: string; net: string; mag: number; id: string }>('in', { ...TYPED, eventTime: 'eventTime' })
      .filter('all', () => true)
      .aggregate('sums', { partitionBy: 'net', window: tumbling('1s'), fields: (a) => ({ id: a.last('id') }) })
      .sink('out');
    expect(await records('in.csv', 'Event Time, NET ,Mag,ID,Other Name\n5,ak,1,x,y\n', graphOf(pipeline))).toEqual([
      { eventTime: '5', net: 'ak', mag: 1, id: 'x', 'Other Name': 'y' },
    ]);
  });

  test("is matched to a schema's fields", async () => {
    const schema = z.object({ userId: z.string() });
    expect(await records('in.csv', 'user_id,b\n1,2\n', { schema })).toEqual([{ userId: '1', b: '2' }]);
  });

  test('that lacks a named column is refused with the columns it has', async () => {
    await expect(read('in.csv', 'place,magnitude\nOslo,1\n', TYPED)).rejects.toThrow(
      /in\.csv: its header has no column "mag"\. It has "place", "magnitude"/,
    );
  });

  test('that has a named column twice is refused', async () => {
    await expect(read('in.csv', 'Mag,MAG\n1,2\n', TYPED)).rejects.toThrow('could each be "mag"');
  });

  test('loses no cell to a repeated, empty or special name', async () => {
    const [{ value }] = await read('in.csv', 'a,a,,__proto__\n1,2,3,4\n');
    expect(JSON.stringify(value)).toBe('{"a":"1","a_2":"2","__proto__":"4","column_3":"3"}');
  });
});
