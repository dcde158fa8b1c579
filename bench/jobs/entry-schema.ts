import * as z from 'zod';

export const entrySchema = z.object({
  ts: z.number().int(),
  uid: z.number().int(),
  server: z.string(),
  msg: z.string(),
  bytes: z.number().nonnegative(),
});
