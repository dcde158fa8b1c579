import { UsageError } from '../base/errors.js';
import { type Decoder, sniffing } from './decoder.js';
import { contentKind } from './signatures.js';

/**
 * Reads UTF-8 or UTF-16, and hands the inner decoder UTF-8 without a BOM. `unicode` tells it that the input has
 * declared its encoding. Throws a UsageError for content that is not text.
 */
export function decodingText(inner: (unicode: boolean) => Decoder): Decoder {
  return sniffing((start, ended) => {
    const kind = contentKind(start, ended);
    switch (kind) {
      case undefined:
        return undefined;
      case 'unmarked':
        return inner(false);
      case 'UTF-8':
        return withoutBom(inner(true), 3);
      case 'UTF-16LE':
      case 'UTF-16BE':
        return withoutBom(fromUtf16(inner(true), kind === 'UTF-16BE'), start[0] + start[1] === 0xff + 0xfe ? 2 : 0);
      default:
        throw new UsageError(`it holds ${kind} data. Unpack or convert it to JSON Lines, CSV or text, in UTF-8.`);
    }
  });
}

/** The whole BOM is in the first bytes pushed. */
function withoutBom(inner: Decoder, bomBytes: number): Decoder {
  let skip = bomBytes;
  return {
    push(bytes) {
      const rest = bytes.subarray(skip);
      skip = 0;
      return inner.push(rest);
    },
    end: (damage) => inner.end(damage),
  };
}

const LONE_SURROGATE = /(\p{Surrogate})/u;

function fromUtf16(inner: Decoder, bigEndian: boolean): Decoder {
  let held = Buffer.alloc(0);
  const convert = (units: Buffer) => toUtf8((bigEndian ? units.swap16() : units).toString('utf16le'));
  return {
    push(bytes) {
      const all = Buffer.concat([held, bytes]);
      let whole = all.length - (all.length % 2);
      const endsInHighSurrogate = (all[whole - (bigEndian ? 2 : 1)] & 0xfc) === 0xd8;
      if (endsInHighSurrogate) whole -= 2;
      held = all.subarray(whole);
      return inner.push(convert(all.subarray(0, whole)));
    },
    // Half a character is left. 0xFF is never UTF-8, so its record is refused.
    end: (damage) => (held.length > 0 ? inner.push(Buffer.of(0xff)) : []).concat(inner.end(damage)),
  };
}

/** A lone surrogate is given the bytes that UTF-8 forbids for it, so that its record is refused, not repaired. */
function toUtf8(text: string): Buffer {
  const parts = text.split(LONE_SURROGATE).map((part, place) => {
    if (place % 2 === 0) return Buffer.from(part);
    const unit = part.charCodeAt(0);
    return Buffer.of(0xed, 0x80 | ((unit >> 6) & 0x3f), 0x80 | (unit & 0x3f));
  });
  return Buffer.concat(parts);
}
