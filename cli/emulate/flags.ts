import type { RunFlags } from '../options.js';

export interface EmulateFlags extends RunFlags {
  port?: number;
  endpoint?: string;
  httpPort?: number;
  ui?: number | true;
  chaos?: string;
  timeout: number;
  watch?: boolean;
  dropState?: string[];
}
