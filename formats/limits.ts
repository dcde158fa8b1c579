export const MIB = 1 << 20;

/** One JSON record, line of text or CSV row. A longer one is passed over without being held in memory. */
export const MAX_RECORD_BYTES = 32 * MIB;
/** How much of a record over that limit its dead letter keeps. */
export const EXCERPT_BYTES = 1024;

/** What one Kinesis record may unpack to, all its layers together. */
export const MAX_UNPACKED_BYTES = 64 * MIB;
export const MAX_UNPACKED_LINES = 500_000;
/** Layers of gzip and KPL aggregation around a Kinesis record's content. */
export const MAX_WRAPPERS = 4;
