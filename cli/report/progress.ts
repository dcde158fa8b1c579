import { counted, figure, overwrite } from './terminal.js';

const REFRESH_MS = 250;

export interface Progress {
  records: number;
  bytesRead: number;
  /** Null when the input has no known end. */
  bytesTotal: number | null;
}

function describe(now: Progress, first: Progress, seconds: number): string {
  const parts = [counted(now.records, 'record'), `${figure((now.records - first.records) / seconds)} a second`];
  if (!now.bytesTotal || now.bytesRead === first.bytesRead) return parts.join(', ');
  const left = Math.ceil(((now.bytesTotal - now.bytesRead) * seconds) / (now.bytesRead - first.bytesRead));
  const time = left < 100 ? `${left} s` : `${Math.round(left / 60)} min`;
  return [`${Math.floor((100 * now.bytesRead) / now.bytesTotal)}%`, ...parts, `${time} left`].join(', ');
}

/** Keeps a line of progress on a terminal, unless data is going there too. Returns what removes it. */
export function showProgress(read: () => Progress, writesStdout: () => boolean): () => void {
  if (!process.stderr.isTTY) return () => {};
  // Rates count from the first sight of progress, which for a resumed run is not zero.
  let first: { progress: Progress; atMs: number } | undefined;
  let isShown = false;
  const timer = setInterval(() => {
    const progress = read();
    if (progress.records === 0 || (process.stdout.isTTY && writesStdout())) return;
    if (first) overwrite(describe(progress, first.progress, (performance.now() - first.atMs) / 1000));
    isShown = first !== undefined;
    first ??= { progress: { ...progress }, atMs: performance.now() };
  }, REFRESH_MS).unref();
  return () => {
    clearInterval(timer);
    if (isShown) overwrite('');
  };
}
