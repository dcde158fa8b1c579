import http from 'node:http';
import http2 from 'node:http2';
import net from 'node:net';
import { debug } from '../../base/debug.js';
import { messageOf, UsageError } from '../../base/errors.js';
import { jsonError, type Response, type Service } from './services/service.js';

const HTTP2_PREFACE = 'PRI * HTTP/2.0';
const LOCAL_HOST = /^(127\.0\.0\.1|\[::1\]|([\w-]+\.)*localhost|host\.docker\.internal)(:\d+)?$/i;
/** They describe a connection rather than a message, and HTTP/2 forbids most of them. */
const CONNECTION_HEADERS = ['connection', 'keep-alive', 'transfer-encoding', 'content-length', 'upgrade'];
/** Above every API's own limit but S3's, where it bounds one snapshot of a lane. */
const MAX_BODY_BYTES = 1024 ** 3;

export interface Listening {
  url: string;
  close(): Promise<void>;
}

/** Listens on loopback; port 0 takes any that is free. `flag` is the option that chooses another. */
export async function listen(server: net.Server, port: number, flag: string): Promise<Listening> {
  const sockets = new Set<net.Socket>();
  server.on('connection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  await new Promise<void>((resolve, reject) => {
    server.once('error', ({ code, message }: NodeJS.ErrnoException) => {
      const cause = code === 'EADDRINUSE' ? 'it is in use' : message;
      reject(new UsageError(`cannot listen on port ${port}: ${cause}. Choose another with ${flag}.`));
    });
    server.listen(port, '127.0.0.1', resolve);
  });
  return {
    url: `http://127.0.0.1:${(server.address() as net.AddressInfo).port}`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        for (const socket of sockets) socket.destroy();
      }),
  };
}

/** Serves HTTP/1.1 and, for the AWS SDK's default Kinesis client, HTTP/2 without TLS, on one port. */
export function openGateway(service: Service, port: number): Promise<Listening> {
  const serverV1 = http.createServer({ keepAliveTimeout: 0 }, (request, response) => serve(service, request, response));
  const serverV2 = http2.createServer({ maxSessionMemory: 64 }, (request, response) =>
    serve(service, request, response),
  );
  const server = net.createServer({ noDelay: true }, (socket) => {
    let start = Buffer.alloc(0);
    socket.on('error', () => socket.destroy());
    socket.on('readable', function sniff() {
      start = Buffer.concat([start, socket.read() ?? Buffer.alloc(0)]);
      const isV2 = HTTP2_PREFACE.startsWith(start.toString('latin1', 0, HTTP2_PREFACE.length));
      if (isV2 && start.length < HTTP2_PREFACE.length) return;
      socket.off('readable', sniff).unshift(start);
      (isV2 ? serverV2 : serverV1).emit('connection', socket);
    });
  });
  return listen(server, port, '--port');
}

async function serve(
  service: Service,
  request: http.IncomingMessage | http2.Http2ServerRequest,
  reply: http.ServerResponse | http2.Http2ServerResponse,
): Promise<void> {
  try {
    const { status, headers, body } = await respond(service, request);
    for (const [name, value] of Object.entries(headers)) {
      if (value !== undefined && !CONNECTION_HEADERS.includes(name)) reply.setHeader(name, value);
    }
    reply.statusCode = status;
    reply.end(body);
  } catch (error) {
    debug(`emulator: hung up on a request: ${messageOf(error)}`);
    reply.destroy();
  }
}

async function respond(service: Service, request: http.IncomingMessage | http2.Http2ServerRequest): Promise<Response> {
  const { method = 'GET', url = '/' } = request;
  // Signatures are not checked, so any web page could otherwise read and write the streams.
  if (request.headers.origin || !LOCAL_HOST.test(String(request.headers[':authority'] ?? request.headers.host))) {
    return jsonError(403, 'AccessDeniedException', 'The emulator serves programs on this machine, at 127.0.0.1.');
  }
  const pieces: Buffer[] = [];
  let bytes = 0;
  for await (const piece of request) {
    bytes += piece.length;
    if (bytes > MAX_BODY_BYTES) return jsonError(413, 'RequestEntityTooLarge', 'The body is over 1 GiB.');
    pieces.push(piece);
  }
  const headers = Object.fromEntries(Object.entries(request.headers).filter(([name]) => !name.startsWith(':')));
  return service({ method, url, headers, body: Buffer.concat(pieces) });
}
