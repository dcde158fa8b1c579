import { readdirSync, readFileSync } from 'node:fs';
import { createServer, type IncomingMessage } from 'node:http';
import { extname } from 'node:path';
import { messageOf } from '../../base/errors.js';
import { Refusal, readText } from '../../connectors/http/body.js';
import type { Status } from '../../operations/status.js';
import { type Listening, listen } from '../emulator/gateway.js';
import { Recent } from './recent.js';
import { Viewer } from './view.js';

const PAGE_FOLDER = new URL('./page/', import.meta.url);
const TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.css': 'text/css',
  '.js': 'text/javascript',
  '.svg': 'image/svg+xml',
};
const HEADERS = {
  'content-security-policy': "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};
/** Within one Kinesis record. */
const MAX_SEND_BYTES = 1_000_000;

export interface UiOptions {
  /** 0 takes any that is free. */
  port: number;
  status(): Promise<Status | undefined>;
  /** Puts the text on the source's stream as one Kinesis record. What it throws is shown on the page. */
  send(source: string, text: string): Promise<void>;
}

export interface Ui extends Listening {
  output(sink: string, jsonLines: Uint8Array): void;
  deadLetters(jsonLines: Uint8Array): void;
}

interface Reply {
  status?: number;
  type: string;
  body: string | Buffer;
}

/** Serves the live view on loopback. */
export async function startUi(options: UiOptions): Promise<Ui> {
  const recent = new Recent();
  const viewer = new Viewer(recent);
  const files = pageFiles();

  async function currentStatus(): Promise<Status> {
    const status = await options.status();
    if (!status) throw new Refusal(503, 'The pipeline is starting.');
    return status;
  }

  async function answer(request: IncomingMessage): Promise<Reply> {
    refuseOtherOrigins(request);
    const route = `${request.method} ${request.url?.split('?')[0]}`;
    if (route === 'GET /view') {
      return { type: 'application/json', body: JSON.stringify(viewer.view(await currentStatus())) };
    }
    if (route === 'POST /send') {
      const { source, text } = await readSending(request, await currentStatus());
      await options.send(source, text);
      return { type: 'text/plain', body: 'Sent.' };
    }
    const file = files.get(route);
    if (!file) throw new Refusal(404, 'There is no such page.');
    return file;
  }

  const server = createServer(async (request, response) => {
    const reply: Reply = await answer(request).catch((error) => ({
      status: error instanceof Refusal ? error.status : 500,
      type: 'text/plain',
      body: messageOf(error),
    }));
    request.resume();
    response.writeHead(reply.status ?? 200, { ...HEADERS, 'content-type': `${reply.type}; charset=utf-8` });
    response.end(reply.body);
  });
  return {
    ...(await listen(server, options.port, '--ui PORT')),
    output: (sink, jsonLines) => recent.addOutput(sink, jsonLines),
    deadLetters: (jsonLines) => recent.addDeadLetters(jsonLines),
  };
}

/** By route. They are read once, so no request ever names a path on disk. */
function pageFiles(): Map<string, Reply> {
  return new Map(
    readdirSync(PAGE_FOLDER).map((name) => [
      `GET /${name === 'index.html' ? '' : name}`,
      { type: TYPES[extname(name)], body: readFileSync(new URL(name, PAGE_FOLDER)) },
    ]),
  );
}

/** The port has no authentication. Another host name means DNS rebinding, and another origin some other open page. */
function refuseOtherOrigins({ headers, url }: IncomingMessage): void {
  const { host = '', origin = `http://${host}`, 'sec-fetch-site': site = 'none' } = headers;
  // Any port, since a tunnel may forward this one under another number.
  const isOwnHost = /^(127\.0\.0\.1|localhost)(:\d+)?$/i.test(host);
  const isLinkToPage = url === '/' && headers['sec-fetch-mode'] === 'navigate';
  const isOwnSite = site === 'none' || site === 'same-origin' || isLinkToPage;
  if (!isOwnHost || origin !== `http://${host}` || !isOwnSite) {
    throw new Refusal(403, 'The live view answers only its own page, at 127.0.0.1.');
  }
}

async function readSending(request: IncomingMessage, { plan }: Status): Promise<{ source: string; text: string }> {
  // A form on another site cannot send this type without asking first.
  if (request.headers['content-type'] !== 'application/json') throw new Refusal(415, 'Send application/json.');
  const body = await readText(request.iterator({ destroyOnReturn: false }), undefined, MAX_SEND_BYTES);
  const { source, text } = fieldsOf(body);
  if (typeof text !== 'string' || text.trim() === '') throw new Refusal(400, 'Write a record first.');
  const known = plan.sources.find(({ name }) => name === source);
  if (!known) throw new Refusal(400, 'The pipeline has no such source.');
  return { source: known.name, text };
}

function fieldsOf(body: string): Record<string, unknown> {
  try {
    return { ...JSON.parse(body) };
  } catch {
    throw new Refusal(400, 'The body is not JSON.');
  }
}
