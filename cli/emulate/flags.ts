import type { RunFlags, SavepointFlags } from '../options.js';

export interface EmulateFlags extends RunFlags, SavepointFlags {
  port?: number;
  endpoint?: string;
  httpPort?: number;
  ui?: number | true;
  chaos?: string;
  timeout: number;
  watch?: boolean;
}
