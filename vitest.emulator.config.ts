import { defineConfig } from 'vitest/config';
import base, { ON_THE_EMULATOR } from './vitest.config.js';

export default defineConfig({ test: { ...base.test, include: ON_THE_EMULATOR, exclude: [] } });
