import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { gzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { httpIngest, type IngestOptions } from '../../../dist/connectors/http/ingest.js';
import { listenerOf } from '../../../dist/connectors/http/node.js';

async function serve(options: Partial<IngestOptions> = {}) {
  const stored: { key: string; text: string }[] = [];
  const put = async (key: string, data: Uint8Array) => void stored.push({ key, text: Buffer.from(data).toString() });
  const server = createServer(
    listenerOf(httpIngest({ maxBodyBytes: 1000, maxConcurrentRequests: 0, put, ...options })),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const send = (body: string | Uint8Array, init: RequestInit = {}) => fetch(url, { method: 'POST', body, ...init });
  return { server, url, send, stored, texts: () => stored.map(({ text }) => text) };
}

describe('the HTTP source', () => {
  it('stores JSON Lines from POST and an indented JSON value from PUT, digit for digit', async () => {
    const { send, texts } = await serve();
    expect((await send('\ufeff{"a":1}\r\n\r\n{"a":"é"}')).status).toBe(200);
    expect((await send('{\n"id": 12345678901234567890\n}\n', { method: 'PUT' })).status).toBe(200);
    expect(texts()).toEqual(['{"a":1}\n{"a":"é"}\n', '{ "id": 12345678901234567890 }\n']);
  });

  it('stores values that stand back to back as a line each', async () => {
    const { send, texts } = await serve();
    await send('{"a":"}{"}{"a":12345678901234567890} [3]\n4');
    await send('{\n"a":1\n}{\n"a":2\n}');
    expect(texts()).toEqual(['{"a":"}{"}\n{"a":12345678901234567890}\n[3]\n4\n', '{ "a":1 }\n{ "a":2 }\n']);
  });

  it('stores a gzipped body decompressed', async () => {
    const { send, texts } = await serve();
    await send(gzipSync('{"a":1}'), { headers: { 'content-encoding': 'gzip' } });
    expect(texts()).toEqual(['{"a":1}\n']);
  });

  it('passes text through to a text source, blank lines included', async () => {
    const { send, texts } = await serve({ format: 'text' });
    await send('GET /\n\nnot json\n');
    expect(texts()).toEqual(['GET /\n\nnot json\n']);
  });

  it('cuts a large body between lines into records that Kinesis takes, in order and under one key', async () => {
    const { send, stored, texts } = await serve({ maxBodyBytes: 4_000_000 });
    const body = Array.from({ length: 2500 }, (_, n) => `${JSON.stringify({ n, pad: 'é'.repeat(500) })}\n`).join('');
    await send(body, { headers: { 'x-partition-key': 'device-7' } });
    expect(stored.map(({ key }) => key)).toEqual(['device-7', 'device-7', 'device-7']);
    expect(texts().join('')).toBe(body);
    for (const text of texts()) expect(Buffer.byteLength(text) + 8).toBeLessThanOrEqual(2 ** 20);
  });

  const gzip = { headers: { 'content-encoding': 'gzip' } };
  it.each<[string, number, string, string | Uint8Array, RequestInit?]>([
    ['a bad line after a good one', 400, 'Line 2', '{"a":1}\n{"a":'],
    ['a broken object between good ones', 400, 'Line 2', '1\n{"a":1}{"a":}{"a":3}'],
    ['an empty body', 400, 'empty', ' \n'],
    ['bytes that are not UTF-8', 400, 'UTF-8', Uint8Array.of(0x22, 0xff, 0x22)],
    ['truncated gzip', 400, 'gzipped', gzipSync('{"a":1}').subarray(0, 12), gzip],
    ['an overlong partition key', 400, '256', '1', { headers: { 'x-partition-key': 'k'.repeat(257) } }],
    ['a request from a web page', 403, 'web pages', '1', { headers: { origin: 'http://example.test' } }],
    ['another method', 405, 'POST or PUT', '1', { method: 'DELETE' }],
    ['a body one byte over the limit', 413, '1000 bytes', '1'.repeat(1001)],
    ['a body far over the limit', 413, '1000 bytes', '1'.repeat(3_000_000)],
    ['gzip that unpacks to over the limit', 413, '1000 bytes', gzipSync('1'.repeat(1001)), gzip],
    ['an unknown encoding', 415, 'gzip', '1', { headers: { 'content-encoding': 'br' } }],
  ])('answers %s with %i and stores nothing', async (_, status, words, body, init) => {
    const { send, stored } = await serve();
    const response = await send(body, init);
    expect([response.status, await response.json()]).toEqual([status, { error: expect.stringContaining(words) }]);
    expect(stored).toEqual([]);
  });

  it('refuses a single record that no Kinesis record can hold', async () => {
    const { send, stored } = await serve({ maxBodyBytes: 4_000_000 });
    expect((await send(`1\n"${'x'.repeat(2 ** 20)}"`)).status).toBe(413);
    expect(stored).toEqual([]);
  });

  it('answers only once the stream has the records, and turns away requests over the limit meanwhile', async () => {
    const waiting: (() => void)[] = [];
    const { send } = await serve({ maxConcurrentRequests: 2, put: () => new Promise((done) => waiting.push(done)) });
    const answered: number[] = [];
    const held = ['1', '2'].map((body) => send(body).then(({ status }) => answered.push(status)));
    await vi.waitUntil(() => waiting.length === 2, 30_000);

    const third = await send('3');
    expect([third.status, third.headers.get('retry-after'), answered]).toEqual([429, '1', []]);
    for (const done of waiting) done();
    await Promise.all(held);
    expect(answered).toEqual([200, 200]);
  });

  it('answers 503 when the stream fails, and keeps the cause for the log', async () => {
    const cause = new Error('arn:aws:kinesis:secret is throttled');
    const onError = vi.fn();
    const { send } = await serve({ put: () => Promise.reject(cause), onError });
    const response = await send('1');
    expect(response.status).toBe(503);
    expect(await response.text()).not.toContain('secret');
    expect(onError).toHaveBeenCalledWith(cause);
  });

  it('stores nothing from a sender that goes away half way, and frees its place', async () => {
    const { server, url, send, texts } = await serve({ maxConcurrentRequests: 1 });
    const partial = request(url, { method: 'POST', headers: { 'content-length': 100 } }).on('error', () => {});
    partial.write('{"a":1}\n');
    await once(server, 'request');
    partial.destroy();
    await vi.waitUntil(async () => (await send('2')).status === 200, 30_000);
    expect(texts()).toEqual(['2\n']);
  });
});
