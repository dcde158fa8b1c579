import { aggregate } from './aggregate/aggregate.js';
import { batch } from './batch.js';
import { distinct } from './distinct.js';
import { enrich } from './enrich.js';
import { filter } from './filter.js';
import { flatMap } from './flat-map.js';
import { forEach } from './for-each.js';
import { join } from './join/join.js';
import { lookup } from './lookup.js';
import { map } from './map.js';
import { mapAsync } from './map-async.js';
import { match } from './match/match.js';
import { process } from './process/process.js';
import { reorder } from './reorder.js';
import { route } from './route.js';
import { scan } from './scan.js';
import { sink } from './sink.js';
import { source } from './source.js';
import { union } from './union.js';

/** Every kind of step. The keys are stored in plans and in state, so none may be renamed. */
export const STEP_KINDS = {
  source,
  map,
  flatMap,
  filter,
  mapAsync,
  route,
  union,
  scan,
  process,
  aggregate,
  distinct,
  batch,
  join,
  lookup,
  enrich,
  reorder,
  match,
  sink,
  forEach,
};
