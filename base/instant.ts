const INSTANT = /^(\d{4}-\d\d-\d\d)(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d))?$/;

/** Milliseconds of an ISO 8601 time that has its zone, or of the start of a day in UTC. Undefined for anything else. */
export function parseInstant(text: string): number | undefined {
  const [, day] = INSTANT.exec(text) ?? [];
  const ms = Date.parse(text.replace(' ', 'T'));
  // `Date.parse` takes 30 February for a day in March.
  return day && Number.isFinite(ms) && new Date(day).toJSON().startsWith(day) ? ms : undefined;
}
