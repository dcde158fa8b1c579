import { Topology } from '../../dist/engine/topology.js';
import { emulatedPlan } from '../../dist/local/emulator/plan.js';
import { Simulation } from '../simulator/simulation.js';

/** Simulates the plan that the emulator would give the handlers: over these files, or else serving producers. */
export const simulateEmulated = ({ graph, plan }: Topology, files?: string[]) =>
  new Simulation(new Topology(graph, emulatedPlan(plan, { files, embedded: true })));
