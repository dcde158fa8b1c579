import type { IncomingMessage, RequestListener } from 'node:http';
import { type Ingest, type IngestResponse, respond } from './ingest.js';

async function answer(ingest: Ingest, request: IncomingMessage): Promise<IngestResponse> {
  // A loopback port has no authentication, so any open web page could otherwise post to it.
  if (request.headers.origin !== undefined) return respond(403, { error: 'Requests from web pages are refused.' });
  return ingest({
    method: request.method ?? '',
    header: (name) => request.headers[name]?.toString(),
    // Left open when the body is refused half read, so that the sender still gets the answer.
    body: request.iterator({ destroyOnReturn: false }),
  });
}

/** The HTTP source as a listener for a `node:http` server. */
export function listenerOf(ingest: Ingest): RequestListener {
  return (request, response) => {
    answer(ingest, request).then(
      ({ statusCode, headers, body }) => {
        request.resume();
        response.writeHead(statusCode, headers).end(body);
      },
      // The sender went away before its body was complete, and nothing was stored.
      () => response.destroy(),
    );
  };
}
