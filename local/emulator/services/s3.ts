import { randomUUID } from 'node:crypto';
import { mkdir, open, readdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { RunError } from '../../../base/errors.js';
import { noRoom } from '../../../connectors/file/system-error.js';
import type { Request, Response, Service } from './service.js';

const MAX_PAGE_KEYS = 1000;
const BUCKET_NAME = /^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/;
/** Starts an object's file name, so that no key can name a directory or a file still being written. */
const OBJECT = '_';
const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };

/** The S3 calls that the functions and commands make, path-style: a directory per bucket, a file per object. */
export function diskS3(root: string, onNoRoom?: (error: RunError) => void): Service {
  return async (request) => {
    const [path, search] = request.url.split('?');
    const [, name, ...segments] = path.split('/');
    if (!BUCKET_NAME.test(name)) return s3Error(400, 'InvalidBucketName', 'Address buckets in the path.');
    const bucket = join(root, name);
    try {
      const key = decodeURIComponent(segments.join('/'));
      const response = key ? onObject(request, bucket, key) : onBucket(request, bucket, new URLSearchParams(search));
      return (await response) ?? s3Error(501, 'NotImplemented', 'The emulator does not have this call.');
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      const full = noRoom(error, root);
      if (full) onNoRoom?.(full);
      if (error instanceof URIError) return s3Error(400, 'InvalidURI', message);
      if (code === 'ENAMETOOLONG') return s3Error(400, 'KeyTooLongError', 'The key is too long for a file name.');
      if (code !== 'ENOENT') return s3Error(500, 'InternalError', message);
      const hasBucket = await stat(bucket).catch(() => undefined);
      return s3Error(404, hasBucket ? 'NoSuchKey' : 'NoSuchBucket', 'It does not exist.');
    }
  };
}

function fileOf(bucket: string, key: string): string {
  return join(bucket, OBJECT + key.replace(/[^\w.=\-\u0080-\uffff]/g, percentEncoded));
}

const percentEncoded = (character: string) => `%${character.charCodeAt(0).toString(16).padStart(2, '0')}`;

async function onObject({ method, headers, body }: Request, bucket: string, key: string) {
  const file = fileOf(bucket, key);
  if (method === 'GET') return read(file, headers);
  if (method === 'DELETE') return rm(file, { force: true }).then(() => empty(204));
  if (method !== 'PUT' || headers['x-amz-copy-source'] || headers['x-amz-decoded-content-length']) return undefined;
  const partial = join(bucket, randomUUID());
  try {
    await writeFile(partial, body);
    await rename(partial, file);
  } finally {
    await rm(partial, { force: true });
  }
  return empty(200);
}

async function read(file: string, { range, 'if-none-match': known }: Request['headers']): Promise<Response> {
  const handle = await open(file);
  try {
    const [, from, to] = /^bytes=(\d+)-(\d*)$/.exec(String(range)) ?? [];
    if (from === undefined) {
      // Each put makes a new file, so this changes with the content and takes no hashing.
      const { ino, mtimeNs, size } = await handle.stat({ bigint: true });
      const etag = `"${ino}-${mtimeNs}-${size}"`;
      return etag === known ? empty(304) : { status: 200, headers: { etag }, body: await handle.readFile() };
    }
    const { size } = await handle.stat();
    const [start, end] = [Number(from), Math.min(size, to === '' ? size : Number(to) + 1)];
    if (start >= end) return s3Error(416, 'InvalidRange', 'The range is not in the object.');
    const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafeSlow(end - start), { position: start });
    return {
      status: 206,
      headers: { 'content-range': `bytes ${start}-${end - 1}/${size}` },
      body: buffer.subarray(0, bytesRead),
    };
  } finally {
    await handle.close();
  }
}

async function onBucket({ method, body }: Request, bucket: string, query: URLSearchParams) {
  if (method === 'PUT') return mkdir(bucket, { recursive: true }).then(() => empty(200));
  if (method === 'GET' && query.get('list-type') === '2') return list(bucket, query);
  if (method !== 'POST' || !query.has('delete')) return undefined;
  const keys = [...body.toString().matchAll(/<Key>(.*?)<\/Key>/gs)].map(([, key]) => unescapeXml(key));
  await Promise.all(keys.map((key) => rm(fileOf(bucket, key), { force: true })));
  return xml(200, element('DeleteResult', ''));
}

async function list(bucket: string, query: URLSearchParams): Promise<Response> {
  const [prefix, delimiter] = [query.get('prefix') ?? '', query.get('delimiter')];
  const folderEnd = (key: string) => (delimiter ? key.indexOf(delimiter, prefix.length) : -1);
  const names = (await readdir(bucket))
    .filter((file) => file.startsWith(OBJECT))
    .map((file) => decodeURIComponent(file.slice(OBJECT.length)))
    .filter((key) => key.startsWith(prefix) && key > (query.get('start-after') ?? ''))
    .map((key) => (folderEnd(key) < 0 ? key : key.slice(0, folderEnd(key)) + delimiter))
    .filter((name) => name > (query.get('continuation-token') ?? ''));
  const sorted = [...new Set(names)].sort();
  const page = sorted.slice(0, Math.min(MAX_PAGE_KEYS, Number(query.get('max-keys')) || MAX_PAGE_KEYS));
  const entries = await Promise.all(
    page.map(async (name) => {
      if (folderEnd(name) >= 0) return element('CommonPrefixes', fields({ Prefix: name }));
      const file = await stat(fileOf(bucket, name)).catch(() => undefined);
      if (!file) return '';
      return element('Contents', fields({ Key: name, Size: file.size, LastModified: file.mtime.toISOString() }));
    }),
  );
  const more = sorted.length > page.length;
  const summary = { KeyCount: page.length, IsTruncated: more, ...(more && { NextContinuationToken: page.at(-1) }) };
  return xml(200, element('ListBucketResult', fields(summary) + entries.join('')));
}

const element = (name: string, content: string) => `<${name}>${content}</${name}>`;

function fields(values: Record<string, unknown>): string {
  const escaped = (value: unknown) => String(value).replace(/[&<>\r\n]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  return Object.entries(values)
    .map(([name, value]) => element(name, escaped(value)))
    .join('');
}

function unescapeXml(text: string): string {
  return text.replace(/&(#?)(\w+);/g, (_, isCode, name) =>
    isCode ? String.fromCodePoint(Number(`0${name}`)) : ENTITIES[name],
  );
}

const empty = (status: number): Response => ({ status, headers: {}, body: Buffer.alloc(0) });

function xml(status: number, document: string): Response {
  const body = Buffer.from(`<?xml version="1.0" encoding="UTF-8"?>${document}`);
  return { status, headers: { 'content-type': 'application/xml' }, body };
}

export function s3Error(status: number, code: string, message: string): Response {
  return xml(status, element('Error', fields({ Code: code, Message: message })));
}
