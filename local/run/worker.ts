import { type MessagePort, parentPort } from 'node:worker_threads';
import { Topology } from '../../functions/lane/topology.js';
// Loaded now, while the main thread compiles the pipeline that will import it.
import '../../pipeline/index.js';
import { loadPipeline } from '../../pipeline/module/load.js';
import { graphOf } from '../../pipeline/pipeline.js';
import { Host, type Mail } from './host.js';
import { buffersOf, type FromWorker, problemOf, type Start, type ToWorker } from './messages.js';
import { MAIN, Placement } from './placement.js';

const PROGRESS_MS = 250;

const main = parentPort as MessagePort;
const tell = (message: FromWorker, moved: readonly unknown[] = []) => main.postMessage(message, buffersOf(moved));
const fail = (error: unknown) => tell({ kind: 'failed', problem: problemOf(error) });

async function start({ thread, peers, backlog, plan, ...given }: Start): Promise<Host> {
  Object.assign(process.env, given.env);
  const topology = new Topology(graphOf(await loadPipeline(given.modulePath, given.file)), plan);
  const host = new Host(topology, new Placement(topology, true), {
    ...given,
    thread,
    commits: false,
    post(to, mail) {
      const parcels = mail.map((it) => it.parcel);
      if (to === MAIN) tell({ kind: 'mail', mail }, parcels);
      else peers[to]?.postMessage(mail, buffersOf(parcels));
    },
    finish(epoch, { outputs, deadLetters, failure }) {
      const results = { outputs, deadLetters: deadLetters?.bytes };
      tell({ kind: 'finished', epoch, results, failure: failure ? problemOf(failure) : undefined });
    },
    onRead: () => Atomics.sub(backlog, thread, 1),
    fail,
  });
  for (const peer of peers) {
    peer?.on('message', (mail: Mail[]) => {
      for (const one of mail) host.deliver(one);
    });
  }
  setInterval(() => tell({ kind: 'progress', reports: host.reports() }), PROGRESS_MS);
  return host;
}

/** What the user's code has logged is lost if the thread ends before the main one has taken it. */
async function flushLogs(): Promise<void> {
  for (const stream of [process.stdout, process.stderr]) {
    if (stream.writableLength > 0) await new Promise((resolve) => stream.write('', resolve));
  }
}

async function handle(host: Host, message: Exclude<ToWorker, Start>): Promise<void> {
  if (message.kind === 'read') return host.read(message.epoch, message.chunks);
  const state = message.save ? host.save(message.save === 'all') : [];
  await flushLogs();
  tell({ kind: 'answer', reports: host.reports(), state }, state);
}

let started: Promise<Host>;
main.on('message', (message: ToWorker) => {
  if (message.kind === 'start') started = start(message);
  started.then((host) => (message.kind === 'start' ? undefined : handle(host, message))).catch(fail);
});
