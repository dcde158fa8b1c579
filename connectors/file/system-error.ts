import { messageOf, RunError } from '../../base/errors.js';

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file or directory. Check the path.',
  ENOTDIR: 'a part of the path is not a directory. Check the path.',
  EEXIST: 'a part of the path is not a directory. Check the path.',
  EISDIR: 'it is a directory. Name a file.',
  EACCES: 'permission is denied.',
  EPERM: 'permission is denied.',
  EROFS: 'the file system is read-only. Choose another place.',
  ENOSPC: 'the disk is full. Free some space and run again.',
  EDQUOT: 'the disk quota is used up. Free some space and run again.',
  EFBIG: 'the file has reached the largest size allowed. Raise the limit and run again.',
  EPIPE: 'the program reading it has closed the pipe.',
};

export const codeOf = (error: unknown) => (error as NodeJS.ErrnoException | undefined)?.code;

/** LevelDB, which keeps the emulator's streams and table, gives the system's words and no code. */
const NO_ROOM = { ENOSPC: 'No space left on device', EDQUOT: 'quota exceeded', EFBIG: 'File too large' };

/** The error as one sentence if it means that a disk has no room. `place` is named when it does not say where. */
export function noRoom(error: unknown, place: string): RunError | undefined {
  const [, file, words] = /IO error: (.*): (.*)$/.exec(messageOf(error)) ?? [];
  const [code] = Object.entries(NO_ROOM).find(([code, text]) => code === codeOf(error) || words?.endsWith(text)) ?? [];
  return code
    ? new RunError(cannot('write', file ?? (error as NodeJS.ErrnoException).path ?? place, { code }))
    : undefined;
}

export const causeOf = (error: unknown): string => CAUSES[codeOf(error) ?? ''] ?? messageOf(error);

/** A sentence for a failed system call, such as `Cannot write out.csv: the disk is full. ...`. */
export function cannot(verb: 'read' | 'write', path: string, error: unknown): string {
  const name = path !== '-' ? path : verb === 'read' ? 'standard input' : 'to standard output';
  return `Cannot ${verb} ${name}: ${causeOf(error)}`;
}
