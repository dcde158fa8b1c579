import type { Step } from '../step.js';
import { batch } from './batch.js';
import { countWindows } from './count-windows.js';
import { distinct } from './distinct.js';
import { fixedWindows } from './fixed-windows.js';
import { join } from './join.js';
import { lookup } from './lookup.js';
import type { Operator, Outlet } from './operator.js';
import { Process } from './process.js';
import { scan } from './scan.js';
import { sessionWindows } from './session-windows.js';
import { filter, flatMap, map, route, union } from './stateless.js';

function aggregate(step: Step<'aggregate'>, outlet: Outlet): Operator {
  const { window } = step;
  if (window.kind === 'fixed') return fixedWindows(step, window.sizeMs, window.everyMs, outlet);
  return window.kind === 'count' ? countWindows(step, window.size, outlet) : sessionWindows(step, window.gapMs, outlet);
}

const process = (step: Step<'process'>, outlet: Outlet) => new Process(step, outlet);
const MAKERS = { map, flatMap, filter, route, union, scan, process, aggregate, distinct, batch, join, lookup };

/** Undefined for the steps that a runner drives itself: sources, sinks and those that await. */
export function createOperator(outlet: Outlet): Operator | undefined {
  const makers: Partial<Record<Step['kind'], (step: never, outlet: Outlet) => Operator>> = MAKERS;
  return makers[outlet.step.kind]?.(outlet.step as never, outlet);
}
