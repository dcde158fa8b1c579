import { UsageError } from '../../base/errors.js';
import { quoted } from '../../base/words.js';
import { makeClients } from '../../connectors/aws/clients.js';
import { storageAt } from '../../functions/savepoints/storage.js';
import { eraseInCheckpoint } from '../../local/checkpoint/erase.js';
import { eraseDeployed, type Holder } from '../../operations/erase-deployed.js';
import { type ErasedSteps, eraseInSavepoint } from '../../operations/erase-stored.js';
import { counted } from '../report/terminal.js';
import { parseKey, type StateFlags } from './state-options.js';
import { loadGraph, tell, withAws, withDeployment } from './target.js';

interface EraseFlags extends StateFlags {
  key: string;
  timeout?: number;
}

export async function erase(file: string, flags: EraseFlags): Promise<void> {
  const { stateDir, savepoint, timeout } = flags;
  const key = parseKey(flags.key);
  const graph = await loadGraph(file, flags.config);
  const fields = Object.keys(key);
  if (stateDir !== undefined) {
    tellSteps(await eraseInCheckpoint(stateDir, graph, key), fields);
    return tell("The run's input, output and dead-letter files are unchanged, and so is any savepoint.");
  }
  if (savepoint !== undefined) {
    await withAws(flags, async (connection) => {
      tellSteps(await eraseInSavepoint(storageAt(savepoint, makeClients(connection)), graph, key), fields);
    });
    return tell('Copies of the savepoint, and pipelines that have started from it, are unchanged.');
  }
  await withDeployment(graph, flags, async (found) => {
    const erased = await eraseDeployed(found, key, { timeoutMs: timeout && 1000 * timeout, onProgress: tell });
    const { deadLetters, otherLetters, holders } = erased;
    tellSteps(erased, fields, deadLetters);
    tell(`Redacted ${counted(deadLetters, 'dead letter')}.`);
    if (otherLetters > 0) {
      const letters = counted(otherLetters, 'other dead letter');
      tell(`The value is also in ${letters}, but not under that name. "shardline tail --dead-letters" shows where.`);
    }
    tell('These may still hold the key:');
    for (const line of holderLines(holders)) tell(`  ${line}`);
    tell('  any savepoint that you took yourself, until you erase the key there with --savepoint');
  });
}

function tellSteps({ steps, notSearched }: ErasedSteps, fields: string[], deadLetters = 0): void {
  for (const { step, keys } of steps) {
    tell(keys > 0 ? `Erased ${counted(keys, 'key')} in "${step}".` : `"${step}" held no such key.`);
  }
  if (notSearched.length === 0) return;
  const why = `${quoted(notSearched)}, whose key does not include ${quoted(fields)}`;
  // A misspelt field must not pass for an erasure.
  if (steps.length === 0 && deadLetters === 0) throw new UsageError(`Nothing was erased. Not searched: ${why}.`);
  tell(`Not searched: ${why}.`);
}

/** A pipeline may keep hundreds of automatic savepoints, so they share a line. */
function holderLines(holders: Holder[]): string[] {
  const until = ({ kind, untilMs }: Holder) => {
    if (untilMs !== null) return `until ${new Date(untilMs).toISOString().slice(0, 16)}Z`;
    return kind === 'stream' ? 'for its retention period' : 'until you remove it there';
  };
  const savepoints = holders.filter(({ kind }) => kind === 'savepoint');
  const last = savepoints.at(-1);
  return holders.flatMap((holder) => {
    if (holder.kind !== 'savepoint') return `${holder.kind} ${holder.name}, ${until(holder)}`;
    const all = `${counted(savepoints.length, 'automatic savepoint')}, ${until(holder)}`;
    return holder === last ? `${all}; a rewind erases the key again` : [];
  });
}
