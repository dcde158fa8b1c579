// Windows, joins, lookups and patterns written the slow, obvious way. They share no code with the engine.

export interface Event {
  id: number;
  k: string | null;
  t: number;
  side: number;
}
/** An event with the step's clock when it arrives. The clock then moves to the next arrival's. */
export interface Arrival {
  event: Event;
  clock: number;
}

/** Interleaves the sources, earliest next record first, and works out the lowest of their clocks. */
export function arrivalsOf(sources: Event[][], lateness: number[]): Arrival[] {
  const read = sources.map(() => 0);
  const arrivals: Arrival[] = [];
  for (;;) {
    const open = [...sources.keys()].filter((s) => read[s] < sources[s].length);
    if (open.length === 0) return arrivals;
    const clocks = open.map((s) => Math.max(...sources[s].slice(0, read[s]).map((event) => event.t)) - lateness[s]);
    const [next] = open.sort((a, b) => sources[a][read[a]].t - sources[b][read[b]].t);
    arrivals.push({ event: sources[next][read[next]++], clock: Math.min(...clocks) });
  }
}

interface Open {
  k: string | null;
  start: number;
  end: number;
  members: number[];
}

/** `place` puts arrival `n` into the open windows, or returns false if it is late. */
function windows(arrivals: Arrival[], place: (open: Open[], n: number, arrival: Arrival) => boolean) {
  let open: Open[] = [];
  const out: unknown[] = [];
  const late: Event[] = [];
  arrivals.forEach((arrival, n) => {
    if (!place(open, n, arrival)) late.push(arrival.event);
    const clock = arrivals[n + 1]?.clock ?? Infinity;
    const due = open.filter(({ end }) => end <= clock).sort((a, b) => a.end - b.end || a.members[0] - b.members[0]);
    for (const { k, start, end, members } of due) {
      out.push({ k, windowStart: start, windowEnd: end, ids: members.map((member) => arrivals[member].event.id) });
    }
    open = open.filter(({ end }) => end > clock);
  });
  return { out, late };
}

export function slidingModel(arrivals: Arrival[], size: number, every: number) {
  return windows(arrivals, (open, n, { event: { k, t }, clock }) => {
    const starts = Array.from({ length: size }, (_, back) => t - back).filter(
      (start) => start % every === 0 && start + size > clock,
    );
    for (const start of starts) {
      const window = open.find((other) => other.k === k && other.start === start);
      if (window) window.members.push(n);
      else open.push({ k, start, end: start + size, members: [n] });
    }
    return starts.length > 0;
  });
}

export function sessionModel(arrivals: Arrival[], gap: number) {
  return windows(arrivals, (open, n, { event: { k, t }, clock }) => {
    const overlapped = open.filter((other) => other.k === k && other.start < t + gap && t < other.end);
    const end = Math.max(t + gap, ...overlapped.map((other) => other.end));
    if (end <= clock) return false;
    for (const other of overlapped) open.splice(open.indexOf(other), 1);
    const members = [...overlapped.flatMap((other) => other.members), n].sort((a, b) => a - b);
    open.push({ k, start: Math.min(t, ...overlapped.map((other) => other.start)), end, members });
    return true;
  });
}

export function countModel(arrivals: Arrival[], size: number) {
  const all: { k: string | null; ids: number[] }[] = [];
  const full: unknown[] = [];
  for (const { event } of arrivals) {
    const window = all.find(({ k, ids }) => k === event.k && ids.length < size) ?? { k: event.k, ids: [] };
    if (window.ids.push(event.id) === 1) all.push(window);
    if (window.ids.length === size) full.push(window);
  }
  return { out: [...full, ...all.filter(({ ids }) => ids.length < size)], late: [] };
}

const isLate = ({ event, clock }: Arrival) => event.t < clock;
const eventsOf = (arrivals: Arrival[]) => arrivals.map(({ event }) => event);

/** `outer` has the sides whose records also give a result alone. Each result is `[left id, right id]`, with its time. */
export function joinModel(arrivals: Arrival[], [from, to]: [number, number], outer: number[] = []) {
  const results: [pair: unknown, time: number][] = [];
  const seen: Event[] = [];
  let alone: Event[] = [];
  const deadlineOf = ({ side, t }: Event) => (side === 0 ? t + to : t - from);
  const giveAlone = (clock: number) => {
    const due = alone.filter((event) => deadlineOf(event) < clock).sort((a, b) => deadlineOf(a) - deadlineOf(b));
    for (const it of due) results.push([it.side === 0 ? [it.id, null] : [null, it.id], Math.max(it.t, deadlineOf(it))]);
    alone = alone.filter((event) => !due.includes(event));
  };
  for (const { event, clock } of arrivals) {
    giveAlone(clock);
    if (event.t < clock) continue;
    if (outer.includes(event.side)) alone.push(event);
    for (const other of seen.filter(({ side, k }) => side !== event.side && k !== null && k === event.k)) {
      const [left, right] = event.side === 0 ? [event, other] : [other, event];
      if (right.t - left.t < from || right.t - left.t > to) continue;
      results.push([[left.id, right.id], Math.max(left.t, right.t)]);
      alone = alone.filter((it) => it !== left && it !== right);
    }
    seen.push(event);
    giveAlone(clock);
  }
  giveAlone(Infinity);
  return {
    out: results.map(([pair]) => pair),
    times: results.map(([, time]) => time),
    late: eventsOf(arrivals.filter(isLate)),
  };
}

export function lookupModel(arrivals: Arrival[], ttl = Infinity) {
  const records = arrivals.filter(({ event }) => event.side === 0);
  const out = eventsOf(records.filter((arrival) => !isLate(arrival)))
    .sort((a, b) => a.t - b.t)
    .map((record) => {
      const known = eventsOf(arrivals.filter(({ event, clock }) => event.side === 1 && clock <= record.t));
      const matches = known.filter(({ k, t }) => k !== null && k === record.k && t <= record.t && record.t - t < ttl);
      return [record.id, matches.sort((a, b) => a.t - b.t).at(-1)?.id ?? null];
    });
  return { out, late: eventsOf(records.filter(isLate)) };
}

export function reorderModel(arrivals: Arrival[]) {
  const out = eventsOf(arrivals.filter((arrival) => !isLate(arrival))).sort((a, b) => a.t - b.t);
  return { out, times: out.map(({ t }) => t), late: eventsOf(arrivals.filter(isLate)) };
}

export interface Rule {
  within: number;
  strict: boolean;
  pattern: { as: string; where: (event: Event) => boolean; times: number }[];
}

/** Keeps every candidate by itself. */
export function matchModel(arrivals: Arrival[], { within, strict, pattern }: Rule) {
  const { out: events, late } = reorderModel(arrivals);
  const wanted = pattern.flatMap((stage) => Array.from({ length: stage.times }, () => stage));
  const byKey = new Map<unknown, Event[][]>();
  const [out, times]: [unknown[], number[]] = [[], []];
  for (const event of events) {
    const candidates = (byKey.get(event.k) ?? [])
      .filter(([first]) => event.t - first.t <= within)
      .flatMap((taken) => (wanted[taken.length].where(event) ? [[...taken, event]] : strict ? [] : [taken]));
    if (wanted[0].where(event)) candidates.push([event]);
    const complete = candidates.find((taken) => taken.length === wanted.length);
    byKey.set(event.k, complete ? [] : candidates);
    if (!complete) continue;
    const stages = pattern.map((stage) => [stage.as, complete.filter((_, at) => wanted[at] === stage)]);
    out.push({ k: event.k, ...Object.fromEntries(stages) });
    times.push(event.t);
  }
  return { out, times, late };
}
