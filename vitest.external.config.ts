import { defineConfig } from 'vitest/config';
import base from './vitest.config.js';

/** Suites that need Python, a browser or outside data. The scripts in `.ci/` set those up. */
export default defineConfig({ test: { ...base.test, include: ['test/external/**/*.test.ts'], exclude: [] } });
