import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { configSchema } from '../../dist/planner/config/schema.js';

const FILE = new URL('../../config.schema.json', import.meta.url);
const VARIABLE = { type: 'string', pattern: '\\$\\{envvar:[^}]+\\}' };

/** An editor sees the YAML before variables are filled in, and reads `1.10` under `env` as a number. */
function forEditors(): object {
  return z.toJSONSchema(configSchema, {
    target: 'draft-7',
    override({ jsonSchema: schema, path }) {
      const { description, ...rule } = schema;
      if (['integer', 'number', 'boolean'].includes(rule.type as string) || rule.enum) {
        for (const key of Object.keys(rule)) delete schema[key];
        schema.anyOf = [rule, VARIABLE];
      }
      if (path.join('/') === 'properties/env/additionalProperties') {
        Object.assign(schema, { type: ['string', 'number', 'boolean', 'null'] });
      }
    },
  });
}

test('the shipped JSON Schema matches the parser (UPDATE_SCHEMA=1 rewrites it)', () => {
  if (process.env.UPDATE_SCHEMA) writeFileSync(FILE, `${JSON.stringify(forEditors(), null, 2)}\n`);
  expect(JSON.parse(readFileSync(FILE, 'utf8'))).toEqual(forEditors());
});

test('the shipped JSON Schema takes variables and plain env values, and refuses unknown keys', () => {
  const shipped = z.fromJSONSchema(JSON.parse(readFileSync(FILE, 'utf8')));
  const accepts = (config: object) => shipped.safeParse(config).success;
  expect(accepts({ env: { VERSION: 1.1 }, pipeline: { parallelism: `\${envvar:LANES}`, ordering: 'none' } })).toBe(
    true,
  );
  expect(accepts({ pipeline: { paralelism: 2 } })).toBe(false);
  expect(accepts({ pipeline: { parallelism: 'many' } })).toBe(false);
});

test('the manual lists every key', () => {
  const manual = readFileSync(new URL('../../docs/config.md', import.meta.url), 'utf8');
  const keys = new Set<string>();
  JSON.parse(readFileSync(FILE, 'utf8'), (key, value) => {
    if (key === 'properties') for (const name of Object.keys(value)) keys.add(name);
    return value;
  });
  expect(keys).toContain('batch_time');
  expect([...keys].filter((key) => !manual.includes(`\`${key}\``))).toEqual([]);
});
