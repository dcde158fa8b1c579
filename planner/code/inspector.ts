import type { InspectorNotification, Runtime, Session } from 'node:inspector';
import { createRequire } from 'node:module';
import { type Budget, COST } from './budget.js';
import { remembered } from './remembered.js';
import type { UserFunction } from './syntax.js';

const require = createRequire(import.meta.url);

/** What V8 knows of a function and the language does not show. */
export interface FunctionInternals {
  /** The variables that it closes over, innermost scope first. Each scope is a copy, made for this function. */
  scopes: Record<string, unknown>[];
  scriptId?: string;
  bound?: { target: UserFunction; self: unknown; args: unknown[] };
}

interface Properties {
  internalProperties?: Runtime.InternalPropertyDescriptor[];
  privateProperties?: { name: string; value?: Runtime.RemoteObject }[];
}

export class NoInspector extends Error {}

/** By script id. A script keeps its id for as long as the thread lives, so every inspector shares these. */
const urls = new Map<string, string>();

const MAILBOX = 'shardline.inspector';

/**
 * Looks into closures and private fields through V8's inspector. The session is inside this thread: it opens no port,
 * answers at once, and runs none of the user's code. It starts at the first question.
 */
export class Inspector {
  #session: Session | undefined;
  /** The inspector speaks in handles. Values are swapped for handles, and back, through this object. */
  readonly #mailbox: { value?: unknown } = {};
  #mailboxId: string | undefined;
  readonly #functions = new Map<UserFunction, FunctionInternals>();
  readonly #privates = new Map<object, Map<string, unknown>>();
  /** How many variables the outermost scope of each script has. */
  readonly #scopeSizes = new Map<string | undefined, number>();

  constructor(private readonly budget: Budget) {}

  internalsOf(fn: UserFunction): FunctionInternals {
    const known = this.#functions.get(fn);
    if (known) return known;
    const { internalProperties = [] } = this.#propertiesOf(fn);
    const slot = (name: string) => internalProperties.find((it) => it.name === `[[${name}]]`)?.value;
    const [scopes = [], target, self, args] = this.#fetch(
      ['Scopes', 'TargetFunction', 'BoundThis', 'BoundArgs'].map(slot),
    ) as [{ object: Record<string, unknown> }[]?, UserFunction?, unknown?, unknown[]?];
    const internals = {
      // The last scope is the global object.
      scopes: Array.from(scopes, (scope) => scope.object).slice(0, -1),
      scriptId: slot('FunctionLocation')?.value?.scriptId,
      bound: target && { target, self, args: Array.from(args ?? []) },
    };
    this.#functions.set(fn, internals);
    // V8 copies whole scopes, and that of a bundle holds the variables of every library in it.
    const size = remembered(
      this.#scopeSizes,
      internals.scriptId,
      () => Object.keys(internals.scopes.at(-1) ?? {}).length,
    );
    this.budget.spend(size * COST.scopeVariable);
    return internals;
  }

  /** An object's private fields and methods, by their names with the `#`. */
  privatesOf(object: object): Map<string, unknown> {
    const known = this.#privates.get(object);
    if (known) return known;
    const { internalProperties = [], privateProperties = [] } = this.#propertiesOf(object);
    const methodList = internalProperties.find((it) => it.name === '[[PrivateMethods]]')?.value;
    const [methods = [], ...fields] = this.#fetch([methodList, ...privateProperties.map((it) => it.value)]);
    const privates = new Map(privateProperties.map(({ name }, at) => [name, fields[at]]));
    for (const { name, value } of Array.from(methods as { name: string; value: unknown }[])) privates.set(name, value);
    this.#privates.set(object, privates);
    return privates;
  }

  /** The file or URL of a script. It is slow for one not seen before, because only the debugger lists scripts. */
  urlOf(scriptId: string): string {
    if (!urls.has(scriptId)) {
      this.#session?.on(
        'Debugger.scriptParsed',
        ({ params }: InspectorNotification<{ scriptId: string; url: string }>) => urls.set(params.scriptId, params.url),
      );
      this.#post('Debugger.enable');
      this.#post('Debugger.disable');
      this.#session?.removeAllListeners('Debugger.scriptParsed');
    }
    return remembered(urls, scriptId, () => '');
  }

  close(): void {
    this.#session?.disconnect();
  }

  #propertiesOf(object: object): Properties {
    this.budget.spend(COST.inspection);
    if (!this.#session) this.#connect();
    this.#mailbox.value = object;
    const { objectId } = this.#callOnMailbox('function () { return this.value; }');
    return this.#post('Runtime.getProperties', { objectId, ownProperties: true });
  }

  /** The objects behind the handles. Anything else comes back undefined. */
  #fetch(handles: (Runtime.RemoteObject | undefined)[]): unknown[] {
    const args = handles.map((handle) => ({ objectId: handle?.objectId }));
    this.#callOnMailbox('function (...values) { this.value = values; }', args);
    return this.#mailbox.value as unknown[];
  }

  #callOnMailbox(functionDeclaration: string, args: Runtime.CallArgument[] = []): Runtime.RemoteObject {
    const call = { objectId: this.#mailboxId, functionDeclaration, arguments: args };
    return this.#post<Runtime.CallFunctionOnReturnType>('Runtime.callFunctionOn', call).result;
  }

  #connect(): void {
    try {
      const { Session }: typeof import('node:inspector') = require('node:inspector');
      const session = new Session();
      session.connect();
      this.#session = session;
    } catch (cause) {
      throw new NoInspector('No inspector session could be opened.', { cause });
    }
    const { runInThisContext }: typeof import('node:vm') = require('node:vm');
    // The inspector sees the main context, which under some test runners is not the one that this module is in.
    const mainGlobal = runInThisContext('globalThis');
    mainGlobal[MAILBOX] = this.#mailbox;
    const expression = `globalThis['${MAILBOX}']`;
    this.#mailboxId = this.#post<Runtime.EvaluateReturnType>('Runtime.evaluate', { expression }).result.objectId;
    delete mainGlobal[MAILBOX];
  }

  #post<Answer>(method: string, params: object = {}): Answer {
    let failure: Error | null = null;
    let answer: unknown;
    this.#session?.post(method, params, (error, result) => {
      [failure, answer] = [error, result];
    });
    if (failure) throw failure;
    return answer as Answer;
  }
}

/** Undefined for a variable that is not yet initialised, which newer versions of V8 refuse to read. */
export function valueIn(scope: Record<string, unknown> | undefined, name: string): unknown {
  try {
    return scope?.[name];
  } catch {
    return undefined;
  }
}
