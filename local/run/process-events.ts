const listeners = { exit: new Set<(status: number) => void>(), beforeExit: new Set<(status: number) => void>() };

/** Like `process.on`, but any number of runs share one listener, so Node warns of no leak. Returns what removes it. */
export function onProcess(event: keyof typeof listeners, listener: (status: number) => void): () => void {
  if (listeners[event].size === 0) process.on(event, dispatchers[event]);
  listeners[event].add(listener);
  return () => {
    listeners[event].delete(listener);
    if (listeners[event].size === 0) process.off(event, dispatchers[event]);
  };
}

const dispatcherOf = (event: keyof typeof listeners) => (status: number) => {
  for (const listener of listeners[event]) listener(status);
};
const dispatchers = { exit: dispatcherOf('exit'), beforeExit: dispatcherOf('beforeExit') };
